package clustertest_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestKillAndRestart(t *testing.T) {
	test := func(t *testing.T, c *jobCluster) {
		addr := c.Followers()[0]
		parked := c.connect(addr).poll(1, time.Minute, stale)
		until(t, func() bool { return c.Stats(addr).Parked == 1 })

		c.Kill(addr)

		assert.Error(t, soon(t, parked).err)
		_, err := c.dial(t.Context(), addr)
		assert.ErrorIs(t, err, syscall.ECONNREFUSED)
		until(t, func() bool { return c.Stats(addr) == clustertest.Stats{Accepted: 1} })

		c.jobs.Set([]string{"a"})
		c.Restart(addr)

		assert.Equal(t, []string{"a"}, c.connect(addr).list(stale).reply.ids())
		assert.Equal(t, clustertest.Stats{Accepted: 2, Open: 1}, c.Stats())
	}
	t.Run("memory", func(t *testing.T) { inBubble(t, clustertest.Config{}, test) })
	t.Run("tcp", func(t *testing.T) { test(t, newJobCluster(t, clustertest.Config{TCP: true})) })
}

func TestWriteAbandonedDuringAFault(t *testing.T) {
	for _, tc := range []struct {
		name         string
		fault        func(*clustertest.Cluster, ...string)
		reset, lands bool
	}{
		{"partition, close", (*clustertest.Cluster).Partition, false, true},
		{"partition, close without linger", (*clustertest.Cluster).Partition, true, false},
		{"freeze, close without linger", (*clustertest.Cluster).Freeze, true, true},
	} {
		test := func(t *testing.T, c *jobCluster) {
			addr := c.Followers()[0]
			p := c.connect(addr)
			require.NoError(t, p.list(stale).err)
			tc.fault(c.Cluster, addr)
			silent(t, 200*time.Millisecond, p.register("late"))
			if tc.reset {
				require.NoError(t, p.conn.(interface{ SetLinger(int) error }).SetLinger(0))
			}
			require.NoError(t, p.conn.Close())
			time.Sleep(200 * time.Millisecond)
			require.Empty(t, c.jobs.Get())

			c.Heal()

			until(t, func() bool { return c.Stats().Open == 0 })
			assert.Equal(t, tc.lands, len(c.jobs.Get()) == 1)
		}
		t.Run(tc.name+"/memory", func(t *testing.T) { inBubble(t, clustertest.Config{}, test) })
		t.Run(tc.name+"/tcp", func(t *testing.T) { test(t, newJobCluster(t, clustertest.Config{TCP: true})) })
	}
}

func TestPartitionHidesEvenADeath(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		addr := c.Followers()[0]
		parked := c.connect(addr).poll(1, time.Minute, stale)
		synctest.Wait()
		c.Partition(addr)
		c.Kill(addr)

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := c.dial(ctx, addr)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Empty(t, parked)

		c.Heal(addr)
		assert.Error(t, soon(t, parked).err)
	})
}

func TestIsolatedFollowerStandsStill(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		addr := c.Followers()[0]
		p := c.connect(addr)
		index := c.jobs.Set([]string{"a"})
		local, forwarded := p.poll(index, time.Hour, stale), p.poll(index, time.Hour, consistent)
		synctest.Wait()

		c.Isolate(addr)
		c.jobs.Set([]string{"b"})

		silent(t, 29*time.Second, local, forwarded)
		assert.Empty(t, p.leader())
		assert.Equal(t, []string{"a"}, p.list(stale).reply.ids())
		assert.Equal(t, answer[listReply]{err: serverError("rpc error: EOF"), took: 30 * time.Second}, <-forwarded)

		c.Heal(addr)
		assert.Equal(t, []string{"b"}, soon(t, local).reply.ids())
	})
}

func TestIsolatedLeaderCannotCommit(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		p := c.connect(c.Leader())
		c.Isolate(c.Leader())
		assert.Equal(t, serverError("leadership lost while committing log"), soon(t, p.register("a")).err)
		assert.Empty(t, c.jobs.Get())
	})
}

func TestElection(t *testing.T) {
	inBubble(t, clustertest.Config{Election: 10 * time.Second}, func(t *testing.T, c *jobCluster) {
		addrs := c.Addrs()
		p := c.connect(addrs[2])
		after := func(d time.Duration) string {
			time.Sleep(d)
			synctest.Wait()
			return p.leader()
		}

		c.Kill(addrs[0])
		assert.Empty(t, c.Leader())
		assert.Equal(t, addrs[0], after(5*time.Second-1))
		assert.Empty(t, after(1))
		assert.Empty(t, after(5*time.Second-1))
		assert.Equal(t, addrs[1], after(1))

		c.Kill(addrs[1])
		assert.Empty(t, after(time.Hour), "one of three is no quorum")
		c.Elect(addrs[2])
		assert.Empty(t, c.Leader())
		c.Remove(addrs[0], addrs[1])
		assert.Equal(t, addrs[2], after(5*time.Second), "one of one is")

		added := c.Add()
		c.LoseLeader()
		assert.Empty(t, after(0))
		assert.Empty(t, after(time.Hour))
		c.Elect(added)
		assert.Equal(t, added, after(0))
		assert.Equal(t, []string{addrs[2]}, c.Followers())
	})
}

func TestHeldPollStartsItsWholeWaitLate(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		c.LoseLeader()
		time.AfterFunc(4*time.Second, func() { c.Elect() })
		a := <-c.connect(c.Addrs()[0]).poll(1, 16*time.Second, consistent)
		require.NoError(t, a.err)
		assert.InDelta(t, 20.5, a.took.Seconds(), 0.5)
	})
}

func TestFollowersThatMislead(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		addr := c.Followers()[0]
		p := c.connect(addr)
		old := c.jobs.Set([]string{"a"})

		c.Lag(addr)
		latest := c.jobs.Set([]string{"b"})
		assert.Equal(t, old, p.list(stale).reply.Index)

		c.Empty(addr)
		a := p.list(stale)
		assert.Zero(t, a.reply.Index)
		assert.Empty(t, a.reply.Jobs)
		assert.True(t, a.reply.KnownLeader)
		parked := p.poll(old, time.Hour, stale)
		synctest.Wait()

		c.DenyStale(addr)
		assert.Equal(t, serverError("Permission denied"), p.list(stale).err)
		assert.Equal(t, latest, p.list(consistent).reply.Index)
		assert.Equal(t, c.Leader(), p.leader())

		c.Heal()
		assert.Equal(t, latest, soon(t, parked).reply.Index)
		assert.Equal(t, latest, p.list(stale).reply.Index)
	})
}

func TestRestore(t *testing.T) {
	for _, dialect := range []rpc.Dialect{rpc.Nomad, rpc.Consul} {
		t.Run(fmt.Sprint(dialect), func(t *testing.T) {
			inBubble(t, clustertest.Config{Dialect: dialect}, func(t *testing.T, c *jobCluster) {
				p := c.connect(c.Followers()[0])
				c.jobs.Set([]string{"old"})
				snapshot := c.Snapshot()
				c.SkipTo(9000)
				parked := p.poll(c.jobs.Set([]string{"new"}), time.Minute, consistent)
				synctest.Wait()

				c.Restore(snapshot)

				if a := <-parked; dialect == rpc.Nomad {
					assert.GreaterOrEqual(t, a.took, time.Minute)
					assert.EqualValues(t, 2, a.reply.Index)
				} else {
					assert.Zero(t, a.took)
					assert.EqualValues(t, 9000, a.reply.Index)
				}
				assert.Equal(t, []string{"old"}, p.list(stale).reply.ids())
				assert.EqualValues(t, 9001, c.jobs.Set(nil))
			})
		})
	}
}

func TestRebuild(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		c.SkipTo(9000)
		parked := c.connect(c.Leader()).poll(c.jobs.Set([]string{"a"}), time.Hour, consistent)
		synctest.Wait()

		c.Rebuild(clustertest.Snapshot{})

		assert.Error(t, soon(t, parked).err)
		assert.EqualValues(t, 1, c.Index())
		assert.EqualValues(t, 2, soon(t, c.connect(c.Addrs()[0]).register("b")).reply.JobModifyIndex)
		assert.Equal(t, []string{"b"}, c.jobs.Get())
	})
}

func TestWritesThatFailAfterCommit(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		addr := c.Followers()[0]
		p := c.connect(addr)
		c.FailNext(registerJob, 2, "rate limit exceeded")
		c.FailAfterCommit("EOF")
		c.LoseReply()

		assert.Equal(t, serverError("rate limit exceeded"), soon(t, p.register("a")).err)
		assert.Equal(t, serverError("rate limit exceeded"), soon(t, p.register("b")).err)
		assert.Equal(t, serverError("EOF"), soon(t, p.register("c")).err)
		lost := soon(t, p.register("d")).err
		require.Error(t, lost)
		assert.NotErrorAs(t, lost, new(serverError))
		assert.NoError(t, soon(t, c.connect(addr).register("e")).err)

		assert.Equal(t, []string{"c", "d", "e"}, c.jobs.Get())
	})
}

func TestDisconnectLeavesTheServerRunning(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		addr := c.Leader()
		parked := c.connect(addr).poll(1, time.Hour, stale)
		synctest.Wait()
		c.Disconnect()
		assert.Error(t, soon(t, parked).err)
		assert.Equal(t, addr, c.connect(addr).leader())
	})
}

func TestConsulTexts(t *testing.T) {
	inBubble(t, clustertest.Config{Dialect: rpc.Consul}, func(t *testing.T, c *jobCluster) {
		p := c.connect(c.Followers()[0])
		assert.Equal(t, []string{"dc1"}, soon(t, send[[]string](p, "Catalog.ListDatacenters", struct{}{})).reply)
		parked := p.poll(p.list(consistent).reply.Index, time.Hour, consistent)
		synctest.Wait()

		c.Kill(c.Leader())
		assert.Equal(t, serverError("rpc error making call: EOF"), soon(t, parked).err)
		assert.Regexp(t, "^rpc error getting client: failed to get conn", p.list(consistent).err)

		c.LoseLeader()
		assert.Equal(t, answer[listReply]{err: serverError("No cluster leader"), took: 7 * time.Second}, p.list(consistent))
	})
}

func TestAServerThatFailsOrHangsCallsStillNamesTheLeader(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		failing, hanging := c.Followers()[0], c.Followers()[1]
		c.FailCalls("no luck", failing)
		c.HangCalls(hanging)

		assert.Equal(t, serverError("no luck"), c.connect(failing).list(stale).err)
		held := c.connect(hanging).poll(0, 0, stale)
		silent(t, time.Hour, held)
		for _, addr := range c.Followers() {
			leader, err := client.Call(t.Context(), c.Client(func(c *client.Config) { c.Servers = []string{addr} }),
				rpc.Read[query.NoWait, string]("Status.Leader"), query.NoWait{})
			require.NoError(t, err)
			assert.Equal(t, c.Leader(), *leader)
		}

		c.Heal()
		assert.NoError(t, soon(t, held).err)
		assert.NoError(t, c.connect(failing).list(stale).err)
	})
}

func TestThrottle(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		c.jobs.Set([]string{strings.Repeat("x", 500_000)})
		reader := c.Client()
		read := func() (seconds float64) {
			start := time.Now()
			_, err := client.Call(t.Context(), reader, listJobs, listRequest{})
			require.NoError(t, err)
			return time.Since(start).Seconds()
		}

		c.Throttle(100_000)
		assert.InDelta(t, 5, read(), 0.1)
		c.Heal()
		assert.InDelta(t, 0, read(), 0.1)
	})
}
