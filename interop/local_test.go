package interop_test

import (
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/rpc"
)

func TestAgentsOwnPathsStayOnThatAgent(t *testing.T) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul})
	own, other := c.addAgent(t), c.Servers()[0]
	client := c.consul(t, own.URL, c.httpapi(t, httpapi.Config{Servers: urls(own, other), Timeout: within(time.Second)}))
	require.NoError(t, client.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "before"}))

	own.Kill()
	_, _, err := client.Catalog().Nodes(nil)
	require.NoError(t, err, "the cluster's paths fail over")
	p := newPollers(t)
	for name, call := range map[string]func() error{
		"services": func() error { _, err := client.Agent().Services(); return err },
		"events":   func() error { _, _, err := client.Event().List("", nil); return err },
		"nearest":  func() error { _, _, err := client.Catalog().Nodes(&consul.QueryOptions{Near: "_agent"}); return err },
		"session":  func() error { _, _, err := client.Session().Create(nil, nil); return err },
		"register": func() error { return client.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "during"}) },
	} {
		p.running.Go(func() {
			err := call()
			assert.ErrorIs(t, err, rpc.ErrUnavailable, name)
			assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err), name)
		})
	}
	p.running.Wait()
	elsewhere, err := c.consul(t, other.URL, plain).Agent().Services()
	require.NoError(t, err)
	assert.Empty(t, elsewhere)

	require.NoError(t, own.Restart())
	require.NoError(t, c.Wait(t.Context()))
	services, err := client.Agent().Services()
	require.NoError(t, err)
	assert.Len(t, services, 1)
	assert.Contains(t, services, "before")
}

// The agent may still read the write when it thaws, so no other may be sent it.
func TestWriteToAFrozenAgentIsInDoubt(t *testing.T) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul})
	own, other := c.addAgent(t), c.Servers()[0]
	client := c.store(t, own.URL, c.httpapi(t, httpapi.Config{Servers: urls(own, other)}))
	require.NoError(t, client.put(t.Context(), "key", "before"))

	require.NoError(t, own.Freeze())
	frozen := time.Now()
	err := client.put(t.Context(), "key", "during")

	t.Logf("after %s: %v", seconds(time.Since(frozen)), err)
	require.Error(t, err)
	assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(err))
	value, _, err := client.get(t.Context(), "key", 0, 0)
	require.NoError(t, err)
	assert.Equal(t, "before", value)
	assert.NoError(t, client.put(t.Context(), "key", "after"), "the next write goes to the other agent")
}
