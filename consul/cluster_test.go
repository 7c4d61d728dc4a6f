package consul_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestStatusMatchesTheHTTPAPI(t *testing.T) {
	s := sharedSite(t)
	c := s.clientWith("")

	leader, err := c.Leader(t.Context(), consul.StatusRequest{})
	require.NoError(t, err)
	assert.Equal(t, overHTTP[string](s, "/v1/status/leader"), leader)
	peers, err := c.Peers(t.Context(), consul.StatusRequest{})
	require.NoError(t, err)
	assert.Equal(t, overHTTP[[]string](s, "/v1/status/peers"), peers)
	datacenters, err := c.Datacenters(t.Context())
	require.NoError(t, err)
	assert.Equal(t, overHTTP[[]string](s, "/v1/catalog/datacenters"), datacenters)
}

func TestAMethodThatTheServerLacks(t *testing.T) {
	peerings := rpc.Read[consul.StatusRequest, struct{}]("Peering.List")

	_, err := client.Call(t.Context(), sharedSite(t).RPC(), peerings, consul.StatusRequest{})

	assert.ErrorIs(t, err, rpc.ErrUnknownMethod)
}

func TestDatacenterIsTheServersOwnUnlessGiven(t *testing.T) {
	t.Parallel()
	east := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Consul, Region: "east"})
	west := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Consul, Region: "west", Join: east})
	answeredBy := func(servers *localcluster.Cluster, ofClient, ofRequest string) string {
		c := connect(t, consul.Config{Client: client.Config{Servers: servers.Addrs()}, Datacenter: ofClient})
		reply, err := c.Nodes(t.Context(), consul.NodeListRequest{Scope: consul.Scope{Datacenter: ofRequest}})
		require.NoError(t, err)
		require.Len(t, reply.Nodes, 1)
		return reply.Nodes[0].Datacenter
	}

	assert.Equal(t, "east", answeredBy(east, "", ""))
	assert.Equal(t, "west", answeredBy(west, "", ""))
	assert.Equal(t, "east", answeredBy(west, "east", ""))
	assert.Equal(t, "west", answeredBy(west, "east", "west"))
}

func TestPollKeepsItsDeadlineWhenItsServerIsKilled(t *testing.T) {
	t.Parallel()
	// A poll that began its wait again after the kill would take wait+kill.
	const wait, kill = 9 * time.Second, 4 * time.Second
	cluster := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Consul, Servers: 3})
	leader, err := cluster.Leader(t.Context())
	require.NoError(t, err)
	var last atomic.Value
	c := connect(t, consul.Config{Client: client.Config{
		Servers: cluster.Addrs(),
		Hooks:   client.Hooks{Attempt: func(e client.AttemptEvent) { last.Store(e.Server) }},
	}})
	require.NoError(t, c.PutKey(t.Context(), consul.KeyPutRequest{Key: "k", Value: []byte("v")}))
	first, err := c.Key(t.Context(), consul.KeyRequest{Key: "k"})
	require.NoError(t, err)
	victim := cluster.Server(last.Load().(string))
	t.Logf("killing %s; the leader is %s", victim.Name, leader.Name)
	defer time.AfterFunc(kill, victim.Kill).Stop()
	start := time.Now()

	reply, err := c.Key(t.Context(), consul.KeyRequest{Key: "k", Options: query.Options{MinQueryIndex: first.Index, MaxQueryTime: wait}})

	require.NoError(t, err)
	t.Logf("returned %v after its deadline", time.Since(start)-wait)
	assert.WithinRange(t, time.Now(), start.Add(wait), start.Add(wait+kill*3/4))
	assert.Equal(t, first.Entries, reply.Entries)
	assert.NotEqual(t, victim.RPC, last.Load())
}
