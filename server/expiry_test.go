package server_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type addRequest struct{ query.NoWait }

var add = rpc.Write[addRequest, int]("Test.Add")

// counting is one server that counts its writes. As the control it imitates Nomad, whose writes do not expire.
func counting(t *testing.T, config clustertest.Config, control bool) (*clustertest.Cluster, *atomic.Int32) {
	config.Servers = 1
	cluster, applied := clustertest.New(t, config), new(atomic.Int32)
	clustertest.Handle(cluster, add, func(context.Context, *addRequest) (*int, error) { return new(int(applied.Add(1))), nil })
	if control {
		clustertest.HandleWrite(clustertest.NewTable(cluster, 0), echo, func(int, uint64, *echoRequest) (int, *string, error) { return 0, nil, nil })
	}
	return cluster, applied
}

func TestAHeldWriteDoesNotBeginAfterItsCallersTime(t *testing.T) {
	for _, control := range []bool{false, true} {
		for _, limit := range []time.Duration{10 * time.Millisecond, time.Second, time.Hour} {
			wiretest.Bubble(t, func(t *testing.T) {
				cluster, applied := counting(t, clustertest.Config{Latency: time.Millisecond}, control)
				c := cluster.Client()
				require.NoError(t, <-background(t.Context(), c, add, addRequest{}))
				cluster.Freeze()
				start := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()

				err := <-background(ctx, c, add, addRequest{})
				due := start.Add(min(limit, 15*time.Second))
				time.Sleep(time.Until(due))
				cluster.Heal()
				time.Sleep(time.Second)

				failed, _ := errors.AsType[*rpc.Error](err)
				require.Equal(t, rpc.Unknown, failed.Outcome)
				if control {
					assert.EqualValues(t, 2, applied.Load())
					assert.Zero(t, failed.Expires)
					assert.NotContains(t, err.Error(), "cannot begin")
				} else {
					assert.EqualValues(t, 1, applied.Load())
					assert.Equal(t, due, failed.Expires)
					assert.ErrorContains(t, err, "cannot begin after "+due.Format("2006-01-02T15:04:05.000"))
				}
			})
		}
	}
}

// freezingConn calls freeze after its nth read.
type freezingConn struct {
	net.Conn
	reads  int
	freeze func()
}

func (c *freezingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.reads--; c.reads == 0 {
		c.freeze()
	}
	return n, err
}

func TestTheFirstWriteOfAConnectionExpiresToo(t *testing.T) {
	outcomes := map[rpc.Outcome]bool{}
	for reads := 1; reads <= 4; reads++ { // from the answer to the first ping on
		wiretest.Bubble(t, func(t *testing.T) {
			cluster, applied := counting(t, clustertest.Config{Latency: time.Millisecond}, false)
			c := cluster.Client(func(c *client.Config) {
				dial := c.Dial
				c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
					conn, err := dial(ctx, network, addr)
					return &freezingConn{conn, reads, func() { cluster.Freeze() }}, err
				}
			})
			start := time.Now()

			outcome := rpc.OutcomeOf(<-background(t.Context(), c, add, addRequest{}))
			time.Sleep(time.Until(start.Add(15 * time.Second)))
			before := applied.Load()
			cluster.Heal()
			time.Sleep(time.Second)

			assert.Equal(t, before, applied.Load())
			outcomes[outcome] = true
		})
	}
	assert.True(t, outcomes[rpc.NotApplied] && outcomes[rpc.Unknown], "the freeze came both before and after the write was sent: %v", outcomes)
}

func TestASlowWriteStillApplies(t *testing.T) {
	for name, test := range map[string]struct {
		latency, idle, held, timeout time.Duration
		attempts                     int
	}{
		"held for most of its time": {held: 14 * time.Second, attempts: 1},
		"on a slow link":            {latency: 900 * time.Millisecond, attempts: 1},
		"with an old stamp":         {latency: time.Millisecond, idle: time.Hour, timeout: time.Second, attempts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			wiretest.Bubble(t, func(t *testing.T) {
				cluster, applied := counting(t, clustertest.Config{Latency: test.latency}, false)
				attempts := 0
				c := cluster.Client(func(c *client.Config) {
					c.KeepAlive, c.IdleTimeout, c.Rebalance = 2*time.Hour, 2*time.Hour, 2*time.Hour
					c.Hooks.Call = func(e client.CallEvent) { attempts = e.Attempts }
				})
				require.NoError(t, <-background(t.Context(), c, add, addRequest{}))
				time.Sleep(test.idle)
				cluster.Freeze()
				time.AfterFunc(test.held, func() { cluster.Heal() })

				err := <-background(client.WithOptions(t.Context(), client.CallOptions{Timeout: test.timeout}), c, add, addRequest{})

				require.NoError(t, err)
				assert.EqualValues(t, 2, applied.Load())
				assert.Equal(t, test.attempts, attempts)
			})
		})
	}
}

func TestAWriteGetsItsCallersTimeHoweverLongTheConnectionWasIdle(t *testing.T) {
	for _, idle := range []time.Duration{0, 3 * time.Second, 50 * time.Second, 190 * time.Second, 4 * time.Minute} {
		withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
			var given time.Duration
			server.Handle(f.Server, add, func(ctx context.Context, _ *addRequest) (*int, error) {
				deadline, _ := ctx.Deadline()
				given = time.Until(deadline)
				return nil, nil
			})
			c := f.client()
			f.assertEchoes(c)
			background(t.Context(), c, poll, parkedPoll)
			time.Sleep(idle)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()

			require.NoError(t, <-background(ctx, c, add, addRequest{}))

			assert.Greater(t, given, 1930*time.Millisecond, "after %v", idle)
			assert.LessOrEqual(t, given, 2*time.Second)
		})
	}
}

func TestAHandlersContextEndsAtTheExpiryAndTheCallerGetsItsOwnError(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		ended := make(chan time.Time, 1)
		server.Handle(f.Server, add, func(ctx context.Context, _ *addRequest) (*int, error) {
			<-ctx.Done()
			ended <- time.Now()
			return nil, ctx.Err()
		})
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		deadline, _ := ctx.Deadline()

		_, err := client.Call(ctx, f.client(), add, addRequest{})

		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, deadline.Add(-100*time.Millisecond), <-ended)
	})
}

func TestAWriteThatExpiresInAnInterceptorDoesNotBegin(t *testing.T) {
	slow := intercepting(func(ctx context.Context, call server.CallInfo, next next) error {
		if !call.Status {
			time.Sleep(20 * time.Second)
		}
		return next(context.WithoutCancel(ctx))
	})
	withServer(t, slow, func(t *testing.T, f *fixture) {
		server.Handle(f.Server, add, func(context.Context, *addRequest) (*int, error) {
			t.Error("the write began")
			return nil, nil
		})

		assert.ErrorIs(t, <-background(t.Context(), f.client(), add, addRequest{}), rpc.ErrUnavailable)
		time.Sleep(time.Minute)
	})
}

func TestAWriteGoesAheadIfTheServicesLeaderCheckHangs(t *testing.T) {
	withServer(t, server.Config{}, func(_ *testing.T, f *fixture) {
		server.Handle(f.Server, rpc.Read[addRequest, string]("Status.Leader"), func(ctx context.Context, _ *addRequest) (*string, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		f.assertEchoes(f.client())
	})
}

func TestEveryAttemptOfAnIdempotentWriteHasOneRequestID(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		cluster := clustertest.New(t, clustertest.Config{})
		once := rpc.Idempotent[addRequest, int]("Test.AddOnce")
		var ids []string
		handler := func(ctx context.Context, _ *addRequest) (*int, error) {
			ids = append(ids, server.RequestID(ctx))
			return nil, nil
		}
		clustertest.Handle(cluster, once, handler)
		clustertest.Handle(cluster, add, handler)
		c := cluster.Client()
		cluster.LoseReply()
		cluster.FailAfterCommit("leadership lost while committing log")

		require.NoError(t, <-background(t.Context(), c, once, addRequest{}))
		require.NoError(t, <-background(t.Context(), c, once, addRequest{}))
		cluster.LoseReply()
		assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(<-background(t.Context(), c, add, addRequest{})))

		synctest.Wait()
		require.Len(t, ids, 5)
		assert.Equal(t, []string{ids[0], ids[0], ids[0], ids[3], ""}, ids)
		assert.NotContains(t, []string{"", ids[3]}, ids[0])
	})
}
