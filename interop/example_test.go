package interop_test

import (
	"testing"

	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
)

func TestOfficialClientsAcceptTheHTTPClient(t *testing.T) {
	transport, err := httpapi.New(httpapi.Config{})
	require.NoError(t, err)
	defer transport.Close()

	_, err = nomad.NewClient(&nomad.Config{Address: "http://127.0.0.1:4646", HttpClient: transport.Client()})
	require.NoError(t, err)
	_, err = consul.NewClient(&consul.Config{Address: "127.0.0.1:8500", HttpClient: transport.Client()})
	require.NoError(t, err)
}
