package acceptance

import (
	"context"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// TestClientLeavesAFollowerThatCannotForward blocks the leader's advertised port. Raft goes on,
// because it is the leader that dials, so the followers still name it. Each case adds to the fault.
func TestClientLeavesAFollowerThatCannotForward(t *testing.T) {
	t.Parallel()
	proxies := map[string]*proxy{}
	cluster := localcluster.ForTest(t, localcluster.Config{Servers: 3, Advertise: func(addr string) string {
		proxies[addr] = startProxy(t, addr)
		return proxies[addr].addr()
	}})
	leader, err := cluster.Leader(t.Context())
	require.NoError(t, err)
	followers := slices.DeleteFunc(cluster.Servers(), func(s *localcluster.Server) bool { return s == leader })
	blocked, other, toLeader := followers[0], followers[1], proxies[leader.RPC]

	// The proxy cannot tell who dials it, so only one follower may run while it lets connections through.
	require.NoError(t, blocked.Freeze())
	toLeader.cutPassed()
	require.NoError(t, listJobs(t.Context(), newClient(t, client.Config{Servers: []string{other.RPC}}), scope))
	toLeader.holdNew()
	require.NoError(t, blocked.Thaw())

	leaves := func(t *testing.T) {
		// The control: with no other server to try, the call fails.
		alone := newClient(t, client.Config{Servers: []string{blocked.RPC}, Timeout: 500 * time.Millisecond})
		require.ErrorIs(t, listJobs(t.Context(), alone, scope), rpc.ErrUnavailable)
		seen, err := cluster.LeaderSeenBy(t.Context(), blocked)
		require.NoError(t, err)
		require.Same(t, leader, seen, "the follower must still name the leader")

		var last lastAttempt
		c := connectedTo(t, cluster, blocked, last.hooks())
		start := time.Now()
		require.NoError(t, listJobs(t.Context(), c, scope))
		t.Logf("the first call took %v", time.Since(start))
		assert.Less(t, time.Since(start), firstCallLimit())

		require.NoError(t, listJobs(t.Context(), c, scope))
		assert.NotEqual(t, blocked.RPC, last.get().Server)
		assert.Equal(t, 1, last.get().Attempt, "the client has moved, so the next call needs no retry")
	}

	t.Run("its calls hang", leaves)
	toLeader.refuseNew()
	t.Run("its dials are refused", leaves)
	toLeader.cutPassed()
	t.Run("so are the other follower's", leaves)

	t.Run("a region that never existed is still an error at once", func(t *testing.T) {
		var last lastAttempt
		c := connectedTo(t, cluster, leader, last.hooks())
		start := time.Now()

		err := listJobs(t.Context(), c, nomad.Scope{Region: "nowhere", Namespace: nomad.DefaultNamespace})

		require.ErrorContains(t, err, "No path to region")
		assert.NotErrorIs(t, err, rpc.ErrUnavailable)
		assert.Less(t, time.Since(start), lateBy)
		assert.Equal(t, 2, last.get().Attempt, "one other server is asked")
		assert.NotEqual(t, leader.RPC, last.get().Server)
	})
}

func firstCallLimit() time.Duration {
	if os.Getenv("CI") != "" {
		return 12 * time.Second
	}
	return 5 * time.Second
}

// connectedTo returns a client that uses the given server, and knows the others too.
func connectedTo(t *testing.T, cluster *localcluster.Cluster, s *localcluster.Server, hooks client.Hooks) *client.Client {
	c := newClient(t, client.Config{Servers: []string{s.RPC}, Hooks: hooks})
	_, err := client.Call(t.Context(), c, nomad.StatusLeader, nomad.StatusRequest{Scope: scope, AllowStale: true})
	require.NoError(t, err)
	require.NoError(t, c.SetServers(cluster.Addrs()))
	return c
}

func listJobs(ctx context.Context, c *client.Client, in nomad.Scope) error {
	_, err := client.Call(ctx, c, nomad.JobList, nomad.ListRequest{Scope: in})
	return err
}

type lastAttempt struct {
	event atomic.Pointer[client.AttemptEvent]
}

func (l *lastAttempt) hooks() client.Hooks {
	return client.Hooks{Attempt: func(e client.AttemptEvent) { l.event.Store(&e) }}
}

func (l *lastAttempt) get() *client.AttemptEvent { return l.event.Load() }
