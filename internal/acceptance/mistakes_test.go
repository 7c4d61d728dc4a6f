package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func TestMistakenAddressesAreExplained(t *testing.T) {
	t.Parallel()
	server := localcluster.ForTest(t, localcluster.Config{}).Servers()[0]
	list := func(t *testing.T, cfg client.Config) error {
		_, err := client.Call(t.Context(), newClient(t, cfg), nomad.JobList, nomad.ListRequest{Scope: scope})
		return err
	}

	t.Run("the right port", func(t *testing.T) {
		assert.NoError(t, list(t, client.Config{Servers: []string{server.RPC}}))
	})

	t.Run("the HTTP port", func(t *testing.T) {
		start := time.Now()
		err := list(t, client.Config{Servers: []string{server.HTTP}})

		assert.ErrorContains(t, err, "HTTP")
		assert.ErrorContains(t, err, server.HTTP)
		assert.Less(t, time.Since(start), 3*time.Second)
	})

	for name, cfg := range map[string]client.Config{
		"the gossip port":   {Servers: []string{server.Gossip}, Timeout: 3 * time.Second},
		"the wrong dialect": {Servers: []string{server.RPC}, Timeout: 3 * time.Second, Dialect: rpc.Consul},
	} {
		t.Run(name, func(t *testing.T) {
			err := list(t, cfg)

			assert.ErrorIs(t, err, rpc.ErrUnavailable)
			for _, cause := range []string{"gossip", "dialect", "TLS", "connections"} {
				assert.Regexp(t, "(?i)"+cause, err)
			}
		})
	}
}
