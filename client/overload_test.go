package client_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

var oneServer = clustertest.Config{Servers: 1}

// oldSpeaksFirst delays each connection's first read. When a partition heals, a dial that it held would race with the old connection.
func oldSpeaksFirst(c *client.Config) {
	dial := c.Dial
	c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &lateStarter{Conn: conn}, nil
	}
}

type lateStarter struct {
	net.Conn
	started bool
}

func (c *lateStarter) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.started && err == nil {
		c.started = true
		time.Sleep(time.Millisecond)
	}
	return n, err
}

func TestASilentConnectionWithOnlyReadsIsKeptForTimeout(t *testing.T) {
	for silence, kept := range map[time.Duration]bool{keepAlive + timeout - 2*time.Second: true, keepAlive + timeout + time.Second: false} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.clientOn(w.Leader(), oldSpeaksFirst, func(c *client.Config) { c.Slack = time.Minute })
			poll := background(t.Context(), c, get, w.pollFor(time.Minute))
			time.Sleep(10 * time.Second)

			w.Partition()
			time.Sleep(silence)
			w.Heal()

			require.NoError(t, poll().err)
			assert.Equal(t, kept, len(seen(w, &w.retired)) == 0, "after %v", silence)
			assert.Equal(t, kept, len(w.polls()) == 1)
		})
	}
}

func TestAWatchAndAStreamOutlastASilenceAndReportALongOne(t *testing.T) {
	inWorldOf(t, oneServer, func(t *testing.T, w *world) {
		c := w.client(oldSpeaksFirst)
		next := watching(t, c, getRequest{})
		sub, streamErrs := counting(w), make(chan error, 10)
		go func() {
			for _, err := range client.Subscribe(t.Context(), c, count, sub) {
				if err != nil {
					streamErrs <- err
				}
			}
		}()
		time.Sleep(time.Minute)
		require.Len(t, next(), 1)

		w.Partition()
		time.Sleep(keepAlive + grace - 2*time.Second)
		w.Heal()
		time.Sleep(time.Minute)
		assert.Empty(t, next())
		assert.Len(t, w.polls(), 1, "it is still parked")
		assert.Len(t, w.Requests(count), 1)
		assert.Empty(t, streamErrs)

		w.Partition()
		time.Sleep(keepAlive + grace + time.Second)
		errs := next()
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0].err, rpc.ErrUnavailable)
		assert.Len(t, streamErrs, 1)
	})
}

func TestAWriteWaitsOutASilenceAndDoesNotEndIt(t *testing.T) {
	inWorldOf(t, oneServer, func(t *testing.T, w *world) {
		c := w.client(oldSpeaksFirst)
		background(t.Context(), c, get, w.pollFor(time.Minute))
		time.Sleep(10 * time.Second)
		w.Partition()
		time.Sleep(keepAlive + time.Second)
		time.AfterFunc(3*time.Second, func() { w.Heal() })

		require.NoError(t, timed(t.Context(), c, put, putRequest{}).err)
		assert.Empty(t, seen(w, &w.retired))
	})
}

func TestADialThatTimedOutGetsLonger(t *testing.T) {
	for slow, connects := range map[time.Duration]bool{5 * time.Second: true, timeout + time.Second: false} {
		inWorldOf(t, oneServer, func(t *testing.T, w *world) {
			dial := w.ClientConfig().Dial
			c := w.client(func(c *client.Config) {
				c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
					select {
					case <-time.After(slow):
					case <-ctx.Done():
					}
					return dial(ctx, network, addr)
				}
			})

			assert.Equal(t, connects, timed(t.Context(), c, get, w.pollFor(2*time.Minute)).err == nil)
			assert.Equal(t, dialTimeout, seen(w, &w.dials)[0].Duration)
			assert.Equal(t, 2*dialTimeout, seen(w, &w.dials)[1].Duration)
		})
	}
}

func TestALongerDialStillNoticesAHealedPartitionSoon(t *testing.T) {
	inWorldOf(t, oneServer, func(t *testing.T, w *world) {
		dial, healed := w.ClientConfig().Dial, time.Now().Add(35*time.Second)
		c := w.client(func(c *client.Config) {
			c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if time.Now().Before(healed) {
					<-ctx.Done() // its SYN is lost, and the next is far off
				}
				return dial(ctx, network, addr)
			}
		})
		req := w.pollFor(time.Minute)
		w.add("second")

		r := timed(t.Context(), c, get, req)

		require.NoError(t, r.err)
		assert.LessOrEqual(t, r.took, 35*time.Second+dialTimeout)
	})
}

// A hook that sleeps stops a call just as a pause of the whole process would.
func TestAReadWhoseTimeRanOutInAPauseGetsOneMoreAttempt(t *testing.T) {
	paused := func(w *world) *client.Client {
		return w.Client(func(c *client.Config) {
			c.Hooks.Attempt = func(e client.AttemptEvent) {
				if e.Attempt == 1 {
					time.Sleep(2 * time.Minute)
				}
			}
		})
	}
	inWorldOf(t, oneServer, func(t *testing.T, w *world) {
		c := paused(w)
		for _, req := range []getRequest{{}, w.pollFor(time.Minute)} {
			w.FailNext(get, 1, cannotForward)
			assert.NoError(t, timed(t.Context(), c, get, req).err)

			w.FailNext(get, 2, cannotForward)
			assert.ErrorIs(t, timed(t.Context(), c, get, req).err, rpc.ErrUnavailable, "and only one")
		}

		before := len(w.Requests(get))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		w.FailNext(get, 1, cannotForward)
		assert.ErrorIs(t, timed(ctx, c, get, getRequest{}).err, context.DeadlineExceeded)
		assert.Len(t, w.Requests(get), before+1, "none past the context's deadline")

		w.FailNext(put, 1, cannotForward)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(timed(t.Context(), c, put, putRequest{}).err))
		assert.Len(t, w.Requests(put), 1, "a write gets none")
	})
}

func TestAWatchWhoseFirstReadHungAsksAgainAtOnce(t *testing.T) {
	inWorldOf(t, oneServer, func(t *testing.T, w *world) {
		w.HangCalls()
		next := watching(t, w.client(), getRequest{})
		time.Sleep(timeout + time.Second)
		require.Len(t, next(), 1)

		w.Heal()

		time.Sleep(time.Second)
		updates := next()
		require.Len(t, updates, 1)
		assert.NoError(t, updates[0].err)
	})
}
