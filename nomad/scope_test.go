package nomad_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

func TestScopeKeepsWhatTheCallerSet(t *testing.T) {
	identity := query.Identity{Token: "client's", Region: "client's"}
	scope := nomad.Scope{Region: "own", AuthToken: "own"}
	scope.SetIdentity(identity)
	assert.Equal(t, nomad.Scope{Region: "own", AuthToken: "own"}, scope)

	poll := nomad.ClientAllocationsRequest{SecretID: "node's"}
	poll.SetIdentity(identity)
	assert.Equal(t, nomad.Scope{Region: "client's", AuthToken: "node's"}, poll.Scope)
}

func TestRequestsPrintNoSecret(t *testing.T) {
	const secret = "hunter2"
	scope := nomad.Scope{AuthToken: secret}
	for _, req := range []any{
		nomad.ListRequest{Scope: scope},
		nomad.NodeRegisterRequest{Node: nomad.Node{SecretID: secret}},
		nomad.ClientAllocationsRequest{SecretID: secret},
		nomad.EventSelector{Scope: scope},
		nomad.ServiceSelector{Scope: scope},
	} {
		encoded, err := json.Marshal(req)
		require.NoError(t, err)
		assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %s", req, encoded), secret)
	}
}
