package clustertest_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// subject is three healthy servers, ours or Nomad's.
type subject struct {
	leader             string
	followers          []string
	connect            func(addr string) *peer
	kill, freeze, thaw func(addr string)
}

// patience bounds whatever should happen soon, on a real cluster and a busy machine.
const patience = 30 * time.Second

// conformance is what the cluster and Nomad must both do. On Nomad the cases
// share one cluster, in this order.
var conformance = []struct {
	name string
	run  func(*testing.T, subject)
}{
	{"an empty table has index 0, and index 1 parks", func(t *testing.T, s subject) {
		a := soon(t, s.connect(s.followers[0]).poll(1, 300*time.Millisecond, consistent))
		require.NoError(t, a.err)
		assert.Zero(t, a.reply.Index)
		assert.GreaterOrEqual(t, a.took, 300*time.Millisecond)
	}},
	{"every server knows the leader, the peers and the region", func(t *testing.T, s subject) {
		all := append([]string{s.leader}, s.followers...)
		for _, addr := range all {
			p := s.connect(addr)
			assert.Equal(t, s.leader, p.leader())
			assert.ElementsMatch(t, all, soon(t, send[[]string](p, "Status.Peers", query.Options{AllowStale: true})).reply)
			assert.Equal(t, []string{"global"}, soon(t, send[[]string](p, "Region.List", struct{}{})).reply)
			assert.NoError(t, soon(t, send[struct{}](p, "Status.Ping", struct{}{})).err)
		}
	}},
	{"refusals", func(t *testing.T, s subject) {
		p := s.connect(s.followers[0])
		assert.Regexp(t, "^rpc: can't find method", soon(t, send[string](p, "Job.Juggle", struct{}{})).err)
		assert.Equal(t, serverError("missing region for target RPC"), soon(t, send[listReply](p, "Job.List", listRequest{})).err)
		assert.Equal(t, serverError("No path to region"), soon(t, send[listReply](p, "Job.List", listRequest{Region: "mars"})).err)
	}},
	{"a forwarded error has a prefix", func(t *testing.T, s subject) {
		direct := soon(t, s.connect(s.leader).register("")).err
		require.ErrorAs(t, direct, new(serverError))
		assert.EqualError(t, soon(t, s.connect(s.followers[0]).register("")).err, "rpc error: "+direct.Error())
	}},
	{"a timeout is an ordinary reply, after the wait and some jitter", func(t *testing.T, s subject) {
		const wait = 2 * time.Second
		p := s.connect(s.followers[0])
		index := quietIndex(t, p, "timeout")
		var polls []<-chan answer[listReply]
		for range 32 {
			polls = append(polls, p.poll(index, wait, consistent))
		}
		var took []time.Duration
		for _, poll := range polls {
			a := soon(t, poll)
			require.NoError(t, a.err)
			assert.Equal(t, index, a.reply.Index)
			assert.Contains(t, a.reply.ids(), "timeout")
			assert.True(t, a.reply.KnownLeader)
			took = append(took, a.took)
		}
		assert.GreaterOrEqual(t, slices.Min(took), wait)
		assert.Greater(t, slices.Max(took), wait+wait/32, "some jitter is in the upper half of wait/16")
		assert.Less(t, slices.Max(took), wait+wait/16+time.Second)
	}},
	{"a write wakes polls, but not one with an index from the future", func(t *testing.T, s subject) {
		p := s.connect(s.followers[0])
		index := quietIndex(t, p, "before")
		forwarded, local, future := p.poll(index, time.Minute, consistent), p.poll(index, time.Minute, stale), p.poll(index+1000, 2*time.Second, consistent)
		silent(t, 200*time.Millisecond, forwarded, local)

		require.NoError(t, soon(t, p.register("after")).err)

		assert.Contains(t, soon(t, forwarded).reply.ids(), "after")
		assert.Contains(t, soon(t, local).reply.ids(), "after")
		a := soon(t, future)
		assert.GreaterOrEqual(t, a.took, 2*time.Second)
		assert.Less(t, a.reply.Index, index+1000)
	}},
	{"a poll forwarded to a frozen leader is blind until the thaw", func(t *testing.T, s subject) {
		p := s.connect(s.followers[0])
		index := quietIndex(t, p, "before-freeze")
		forwarded, local := p.poll(index, time.Minute, consistent), p.poll(index, time.Minute, stale)
		silent(t, 200*time.Millisecond, forwarded, local)

		s.freeze(s.leader)

		assert.Equal(t, s.leader, p.leader(), "the follower has yet to notice")
		hung := send[string](p, "Status.Leader", query.Options{})
		ping := send[struct{}](s.connect(s.leader), "Status.Ping", struct{}{})
		until(t, func() bool { return slices.Contains(s.followers, p.leader()) })
		silent(t, 200*time.Millisecond, forwarded, local)
		until(t, func() bool { return soon(t, p.register("during-freeze")).err == nil })
		assert.Contains(t, soon(t, local).reply.ids(), "during-freeze")
		silent(t, time.Second, forwarded)
		assert.Empty(t, hung, "without AllowStale, Status.Leader is forwarded")
		assert.Empty(t, ping)

		s.thaw(s.leader)

		assert.NoError(t, soon(t, ping).err, "bytes sent to the frozen server are acted on")
		assert.Contains(t, soon(t, forwarded).reply.ids(), "during-freeze")
	}},
	{"without a quorum a call is held, then refused or started late", func(t *testing.T, s subject) {
		p := s.connect(s.followers[0])
		index := quietIndex(t, p, "quorum")
		s.freeze(s.leader)
		s.freeze(s.followers[1])
		until(t, func() bool { return p.leader() == "" })

		a := p.list(stale)
		require.NoError(t, a.err)
		assert.False(t, a.reply.KnownLeader)
		assert.Positive(t, a.reply.LastContact)
		assert.Equal(t, index, a.reply.Index)

		write := p.register("refused")
		a = p.list(consistent)
		assert.Equal(t, serverError("No cluster leader"), a.err)
		assert.InDelta(t, 5.5, a.took.Seconds(), 1)
		assert.Equal(t, serverError("No cluster leader"), soon(t, write).err)

		const wait, head = time.Second, 500 * time.Millisecond
		held := p.poll(index+1000, wait, consistent)
		time.Sleep(head)
		s.thaw(s.leader)
		s.thaw(s.followers[1])
		// A real election can outlast the server's hold, so judge the last poll that was held for head.
		until(t, func() bool {
			next := p.poll(index+1000, wait, consistent)
			time.Sleep(head)
			if p.leader() != "" {
				return true
			}
			held = next
			return false
		})
		a = soon(t, held)
		require.NoError(t, a.err)
		assert.GreaterOrEqual(t, a.took, head+wait)
	}},
	{"a killed leader fails forwarded polls at once", func(t *testing.T, s subject) {
		p := s.connect(s.followers[0])
		index := quietIndex(t, p, "before-kill")
		forwarded, local := p.poll(index, time.Minute, consistent), p.poll(index, time.Minute, stale)
		silent(t, 200*time.Millisecond, forwarded, local)

		s.kill(s.leader)

		assert.Equal(t, serverError("rpc error: EOF"), soon(t, forwarded).err)
		until(t, func() bool {
			return strings.HasPrefix(fmt.Sprint(p.list(consistent).err), "rpc error: failed to get conn")
		})
		until(t, func() bool { return slices.Contains(s.followers, p.leader()) })
		silent(t, 200*time.Millisecond, local)
		assert.Contains(t, soon(t, send[[]string](p, "Status.Peers", query.Options{AllowStale: true})).reply, s.leader)
	}},
}

func TestClusterConforms(t *testing.T) {
	for _, tc := range conformance {
		t.Run(tc.name, func(t *testing.T) {
			inBubble(t, clustertest.Config{Region: "global"}, func(t *testing.T, c *jobCluster) {
				tc.run(t, subject{
					leader: c.Leader(), followers: c.Followers(), connect: c.connect,
					kill:   func(addr string) { c.Kill(addr) },
					freeze: func(addr string) { c.Freeze(addr) },
					thaw:   func(addr string) { c.Heal(addr) },
				})
			})
		})
	}
}

func TestNomadConforms(t *testing.T) {
	// With no scheduler, nothing but the cases writes to the job table.
	c := localcluster.ForTest(t, localcluster.Config{Servers: 3, Extra: "server { num_schedulers = 0 }"})
	for _, tc := range conformance {
		t.Run(tc.name, func(t *testing.T) {
			t.Cleanup(func() {
				for _, s := range c.Servers() {
					_ = s.Thaw()
				}
			})
			require.NoError(t, c.Wait(t.Context()))
			leader, err := c.Leader(t.Context())
			require.NoError(t, err)
			tc.run(t, subject{
				leader:    leader.RPC,
				followers: slices.DeleteFunc(c.Addrs(), func(addr string) bool { return addr == leader.RPC }),
				connect: func(addr string) *peer {
					conn, err := net.Dial("tcp", addr)
					require.NoError(t, err)
					return newPeer(t, conn, rpc.Nomad)
				},
				kill:   func(addr string) { c.Server(addr).Kill() },
				freeze: func(addr string) { require.NoError(t, c.Server(addr).Freeze()) },
				thaw:   func(addr string) { require.NoError(t, c.Server(addr).Thaw()) },
			})
		})
	}
}

// quietIndex registers a job and returns the table's index, once p's server has it.
func quietIndex(t *testing.T, p *peer, id string) uint64 {
	t.Helper()
	require.NoError(t, soon(t, p.register(id)).err)
	a := p.list(consistent)
	require.NoError(t, a.err)
	until(t, func() bool { return p.list(stale).reply.Index == a.reply.Index })
	return a.reply.Index
}

func soon[T any](t *testing.T, result <-chan T) T {
	t.Helper()
	select {
	case v := <-result:
		return v
	case <-time.After(patience):
		require.FailNow(t, "no answer")
		panic("unreachable")
	}
}

func silent[T any](t *testing.T, d time.Duration, results ...<-chan T) {
	t.Helper()
	time.Sleep(d)
	for _, result := range results {
		select {
		case v := <-result:
			require.FailNow(t, "answered too soon", "%+v", v)
		default:
		}
	}
}

func until(t *testing.T, ok func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !ok(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(end), "the condition never held")
	}
}
