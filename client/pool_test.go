package client_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
)

// together runs n calls at once.
func together(ctx context.Context, n int, c *client.Client, req getRequest) func() []result[getReply] {
	results := make([]result[getReply], n)
	var calls sync.WaitGroup
	for i := range results {
		calls.Go(func() { results[i] = timed(ctx, c, get, req) })
	}
	return func() []result[getReply] { calls.Wait(); return results }
}

func TestCallersShareOneDial(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		server := w.Leader()
		w.Partition(server)
		config := w.ClientConfig()
		var dials atomic.Int32
		c := w.client(only(server), func(c *client.Config) {
			c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if dials.Add(1) > 1 {
					w.Heal()
				}
				return config.Dial(ctx, network, addr)
			}
		})

		for _, r := range together(t.Context(), 8, c, getRequest{})() {
			require.NoError(t, r.err)
			assertBetween(t, dialTimeout, dialTimeout+time.Second, r.took)
		}
		assert.EqualValues(t, 2, dials.Load())
	})
}

func TestADialOutlivesTheCallerThatBeganIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Freeze()
		c := w.client(only(w.Addrs()[0]))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, timed(ctx, c, get, getRequest{}).err, context.DeadlineExceeded)
		time.Sleep(500 * time.Millisecond)
		w.Heal()
		synctest.Wait()

		require.NoError(t, timed(t.Context(), c, get, getRequest{}).err)
		assert.Equal(t, 1, w.Stats().Accepted)
	})
}

func TestCallersOnADeadConnectionShareOneRedial(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		dead := w.Followers()[0]
		c := w.clientOn(dead)
		time.Sleep(10 * time.Second)
		w.Partition(dead)

		for _, r := range together(t.Context(), 8, c, getRequest{})() {
			require.NoError(t, r.err)
			assert.Equal(t, silenceLimit, r.took)
		}
		assert.Len(t, seen(w, &w.dials), 2)
		assert.Len(t, seen(w, &w.moves), 1)
	})
}

func TestASilentServerDoesNotHoldUpALiveOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		silent, live := w.Followers()[0], w.Leader()
		w.Freeze(silent) // its port is open, as that of a server that is not ready
		took := map[time.Duration]int{}
		for range 40 {
			r := timed(t.Context(), w.client(only(silent, live)), get, getRequest{})
			require.NoError(t, r.err)
			took[r.took]++
		}
		assert.Len(t, took, 2, "the first server is chosen at random")
		assert.Equal(t, 40, took[0]+took[250*time.Millisecond])
	})
}

func TestASilentServerDoesNotHoldUpOneThatComesBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		silent, dead := w.Followers()[0], w.Followers()[1]
		w.Partition(silent)
		w.Kill(dead)
		time.AfterFunc(300*time.Millisecond, func() { w.Restart(dead) })

		r := timed(t.Context(), w.client(only(silent, dead)), get, getRequest{})

		require.NoError(t, r.err)
		assert.Less(t, r.took, time.Second)
	})
}

func TestAServerThatFailedIsTriedLast(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(only(w.Followers()...))
		last := ""
		for range 20 {
			require.NoError(t, timed(t.Context(), c, get, getRequest{}).err)
			require.NotEqual(t, last, w.inUse())
			last = w.inUse()
			time.Sleep(2 * time.Second)
			w.Disconnect(last)
			synctest.Wait()
		}
	})
}

func TestTimeoutsCancellationsAndErrorsRetireNothing(t *testing.T) {
	inWorldOf(t, clustertest.Config{Dialect: rpc.Consul, Servers: 1}, func(t *testing.T, w *world) { // one, so that there are no trials
		hang := rpc.Read[getRequest, getReply]("Log.Hang")
		clustertest.Handle(w.Cluster, hang, func(ctx context.Context, _ *getRequest) (*getReply, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		c := w.client()
		for range 4 {
			assert.ErrorIs(t, timed(t.Context(), c, hang, getRequest{}).err, rpc.ErrUnavailable)

			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			assert.ErrorIs(t, timed(ctx, c, get, w.pollFor(time.Minute)).err, context.Canceled)

			w.FailNext(get, 1, "no such thing")
			assert.ErrorContains(t, timed(t.Context(), c, get, getRequest{}).err, "no such thing")

			w.FailNext(get, 5, "RPC rate limit exceeded")
			r := timed(t.Context(), c, get, getRequest{})
			assert.NoError(t, r.err)
			assertBetween(t, 1250*time.Millisecond, 2500*time.Millisecond, r.took)
		}
		assert.Equal(t, 1, w.Stats().Accepted)
	})
}

func TestALateErrorNeverRetiresTheReplacement(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		// The hook holds one call between its failure and its retry, until the others have a new connection.
		var held atomic.Bool
		c := w.Client(only(w.Leader()), func(c *client.Config) {
			c.Hooks.Attempt = func(e client.AttemptEvent) {
				if e.Err != nil && !held.Swap(true) {
					time.Sleep(5 * time.Second)
				}
			}
		})
		req := w.pollFor(time.Minute)
		wait := together(t.Context(), 8, c, req)
		time.Sleep(10 * time.Second)
		w.Disconnect()

		for _, r := range wait() {
			assertPunctual(t, req, r)
		}
		assert.Equal(t, 2, w.Stats().Accepted)
	})
}

func TestAllPollsLeaveASilentServerWithinKeepAlive(t *testing.T) {
	for name, silence := range map[string]func(*world, ...string){"frozen": (*world).Freeze, "cut off": (*world).Partition} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				server := w.Followers()[0]
				req := w.pollFor(time.Minute)
				wait := together(t.Context(), 200, w.clientOn(server), req)
				time.Sleep(10500 * time.Millisecond)
				silence(w, server)

				time.Sleep(keepAlive)
				synctest.Wait()
				assert.Equal(t, 200, w.Stats(w.Leader(), w.Followers()[1]).Parked)
				for _, r := range wait() {
					assertPunctual(t, req, r)
				}
			})
		})
	}
}

func TestImpatientCallersStillFindOutThatAConnectionIsDead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		dead := w.Followers()[0]
		c := w.clientOn(dead)
		time.Sleep(10 * time.Second)
		w.Partition(dead)
		var errs []error
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			errs = append(errs, timed(ctx, c, get, getRequest{}).err)
			cancel()
			time.Sleep(time.Second)
		}
		assert.Error(t, errs[0])
		assert.NoError(t, errs[4])
	})
}

// tappedConn counts writes, and forgets a flow that is idle for 30 s, as a NAT does.
type tappedConn struct {
	net.Conn
	writes *atomic.Int64
	last   time.Time
}

func (c *tappedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	if time.Since(c.last) > 30*time.Second {
		return len(p), nil
	}
	c.last = time.Now()
	return c.Conn.Write(p)
}

func tap(writes *atomic.Int64) func(*client.Config) {
	return func(c *client.Config) {
		dial := c.Dial
		c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return &tappedConn{conn, writes, time.Now()}, nil
		}
	}
}

func TestParkedPollsCostOneMessageASecondAndNoCallsCostNone(t *testing.T) {
	for name, leaderCheck := range map[string]time.Duration{"leader checks": 0, "pings": time.Hour} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				var writes atomic.Int64
				c := w.client(tap(&writes), func(c *client.Config) { c.LeaderCheck = leaderCheck })
				req := w.pollFor(4 * time.Minute)
				wait := together(t.Context(), 300, c, req)
				during := func(d time.Duration) int64 {
					time.Sleep(1500 * time.Millisecond)
					before := writes.Load()
					time.Sleep(d)
					return writes.Load() - before
				}

				messages := during(time.Minute)
				assert.LessOrEqual(t, messages, int64(61), "and one poll is repeated")
				assert.Greater(t, messages, int64(30))
				for _, r := range wait() {
					assertPunctual(t, req, r)
				}
				assert.Empty(t, seen(w, &w.retired), "the flow was kept")
				assert.Zero(t, during(25*time.Second)) // after 30 s the server pings
			})
		})
	}
}

func TestAnIdleConnectionClosesAndOneWithAPollDoesNot(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(func(c *client.Config) { c.IdleTimeout = 10 * time.Second })
		req := w.pollFor(time.Minute)
		assertPunctual(t, req, timed(t.Context(), c, get, req))
		assert.Equal(t, clustertest.Stats{Accepted: 1, Open: 1}, w.Stats())

		time.Sleep(10*time.Second + keepAlive)
		assert.Equal(t, clustertest.Stats{Accepted: 1}, w.Stats())
		assert.Empty(t, seen(w, &w.retired))
		assert.NoError(t, timed(t.Context(), c, put, putRequest{}).err)
	})
}

type panicky struct{}

func (panicky) MarshalBinary() ([]byte, error) { panic("marshaller") }
func (*panicky) UnmarshalBinary([]byte) error  { panic("unmarshaller") }

type panickyRequest struct {
	getRequest
	Bomb *panicky
}

func (r *panickyRequest) SetTimeToBlock(time.Duration) {
	if r.Bomb == nil {
		panic("SetTimeToBlock")
	}
}

func TestPanicsReleaseTheConnection(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.Client(func(c *client.Config) {
			c.Hooks.Call = func(client.CallEvent) { panic("hook") }
			c.Hooks.Attempt = func(client.AttemptEvent) { panic("hook") }
			c.Hooks.Dial = func(client.DialEvent) { panic("hook") }
		})
		require.NoError(t, timed(t.Context(), c, get, getRequest{}).err)

		method := rpc.Read[panickyRequest, getReply](get.Name())
		for range 200 { // more than there are opens to leak
			assert.ErrorContains(t, timed(t.Context(), c, method, panickyRequest{Bomb: &panicky{}}).err, "Bomb")
			assert.Panics(t, func() { timed(t.Context(), c, method, panickyRequest{}) })
		}
		_, err := client.Call(t.Context(), c, rpc.Read[getRequest, struct{ Values []panicky }](get.Name()), getRequest{})
		assert.ErrorContains(t, err, "Values")

		require.NoError(t, timed(t.Context(), c, get, getRequest{}).err)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, clustertest.Stats{Accepted: 1}, w.Stats(), "it closed as idle, so nothing still counts as using it")
	})
}

func TestAProxyThatHangsUpGetsBackoffNotAHotLoop(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		var dials atomic.Int32
		proxy := wiretest.Serve(t, func(net.Conn) { dials.Add(1) })
		c := dialling(t, proxy)
		var polls []func() result[getReply]
		for i := range 500 { // each deadline wants a dial
			req := getRequest{}
			req.MinQueryIndex, req.MaxQueryTime = 1, time.Duration(i+1)*10*time.Millisecond
			polls = append(polls, background(t.Context(), c, get, req))
		}

		time.Sleep(5 * time.Second)
		assert.LessOrEqual(t, dials.Load(), int32(20))
		for _, wait := range polls {
			err := wait().err
			require.ErrorIs(t, err, rpc.ErrUnavailable)
			for _, cause := range []string{"hung up", "TLS", "Consul", "gossip", "too many connections"} {
				require.ErrorContains(t, err, cause)
			}
		}
	})
}

func TestClientsComeBackSpreadOutAfterAllServersRestart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		clients := 1000
		if testing.Short() {
			clients = 400
		}
		var polls []func() result[getReply]
		for range clients {
			polls = append(polls, background(t.Context(), w.client(), get, w.pollFor(4*time.Second)))
		}
		time.Sleep(time.Second)
		w.Kill()
		time.Sleep(3*time.Second + grace - 2*time.Second)
		back, before := time.Now(), len(w.Requests(get))
		w.Restart()
		w.Elect()

		for _, wait := range polls {
			require.NoError(t, wait().err)
		}
		perTenth := map[time.Duration]int{}
		for _, r := range w.Requests(get)[before:] {
			perTenth[r.Time.Sub(back).Truncate(100*time.Millisecond)]++
		}
		for tenth, n := range perTenth {
			assert.Less(t, n, clients/4, "at %v", tenth)
		}
	})
}
