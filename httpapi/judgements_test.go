package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/wiretest"
)

// These test rule 23: every judgement expires, and a local fault is not the server's.

func (w *world) over(path *wiretest.Path) func(*httpapi.Config) {
	return func(c *httpapi.Config) { c.Dial = path.Over(w.t, c.Dial) }
}

// intercept shows f every request, the transport's own included. It reports whether it has answered.
func (a *agent) intercept(f func(http.ResponseWriter, *http.Request) bool) {
	a.locked(func() { a.handler = f })
}

func TestAWaitThatWasLearnedFromAnOutageIsForgotten(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers())
		w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			failWith(504, "no back end")(rw, r)
		})
		time.AfterFunc(10*time.Second, func() { w.a.handle(nil) })

		assertPunctual(t, 5*time.Minute, w.get(c, fiveMinutePoll))

		polls := w.polls()
		assert.Equal(t, "800ms", polls[2].FormValue("wait"), "the outage looked like a limit")
		assert.Less(t, polls[len(polls)-1].at.Sub(polls[0].at), time.Minute, "the rest of the wait was one request")
	})
}

func TestCutsThatAreFarApartTeachNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers())
		for range 2 {
			time.AfterFunc(10*time.Second, w.a.disconnect)
			assertPunctual(t, 5*time.Minute, w.get(c, fiveMinutePoll))
		}
		assert.Len(t, w.polls(), 6, "each is cut, waits 5 s for rule 7, and then waits for the rest")
	})
}

func TestLeaderChecksGoOnAfterA404(t *testing.T) {
	for missing, want := range map[time.Duration][2]int64{time.Second: {290, 305}, time.Hour: {15, 25}} {
		inWorld(t, func(t *testing.T, w *world) {
			var checks atomic.Int64
			from := time.Now().Add(9500 * time.Millisecond)
			w.a.intercept(func(rw http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != "/v1/status/leader" {
					return false
				}
				checks.Add(1)
				gone := time.Now().After(from) && time.Since(from) < missing
				if gone {
					http.NotFound(rw, r)
				}
				return gone
			})

			assertPunctual(t, 5*time.Minute, w.get(w.client(servers()), fiveMinutePoll))

			assert.True(t, want[0] <= checks.Load() && checks.Load() <= want[1], "%d checks, with none for %v", checks.Load(), missing)
		})
	}
}

func TestAFailedDialEndsNoPoll(t *testing.T) {
	for _, row := range []struct {
		fault    syscall.Errno
		failures int64
	}{{syscall.EMFILE, 1}, {syscall.EMFILE, 5}, {syscall.ECONNREFUSED, 1}} {
		inWorld(t, func(t *testing.T, w *world) {
			var toFail atomic.Int64
			c := w.client(func(c *httpapi.Config) {
				c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
					if toFail.Add(-1) >= 0 {
						return nil, &net.OpError{Op: "dial", Net: network, Err: row.fault}
					}
					return w.dial(ctx, network, addr)
				}
			})
			poll := background(func() result { return w.get(c, fiveMinutePoll) })
			time.Sleep(10 * time.Second)
			toFail.Store(row.failures)

			assert.Equal(t, "a", w.get(c, "/v1/kv/k").body)

			assert.Negative(t, toFail.Load())
			assertPunctual(t, 5*time.Minute, poll())
			assert.Len(t, w.polls(), 1, "after %d times %v", row.failures, row.fault)
		})
	}
}

func TestAnAgentThatTakesNoMoreConnectionsIsLeft(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		poll := background(func() result { return w.get(c, fiveMinutePoll) })
		time.Sleep(10 * time.Second)
		w.locked(func() { w.a.dead = true }) // those that it has go on working

		r := w.get(c, "/v1/kv/k")

		assert.Equal(t, http.StatusOK, r.status)
		assert.Less(t, r.took, time.Second)
		assertPunctual(t, 5*time.Minute, poll())
	})
}

func TestConnectionsThatAFirewallForgetsAreAllLeft(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		path := new(wiretest.Path)
		c := w.client(servers(), w.over(path))
		poll := background(func() result { return w.get(c, fiveMinutePoll) })
		time.Sleep(10 * time.Second)
		require.NoError(t, w.get(c, "/v1/kv/k").err) // leaves an idle connection

		path.Forget()
		w.write()

		assert.LessOrEqual(t, w.get(c, "/v1/kv/k").took, 5*time.Second)
		assert.LessOrEqual(t, poll().took, 15*time.Second)
	})
}

func TestTheChecksOfManyRegionsKeepTheirConnections(t *testing.T) {
	const regions = 20
	inWorld(t, func(t *testing.T, w *world) {
		var checks atomic.Int64
		w.a.intercept(func(rw http.ResponseWriter, r *http.Request) bool {
			remote := r.URL.Path == "/v1/status/leader" && r.FormValue("region") != ""
			if remote {
				checks.Add(1)
				time.Sleep(100 * time.Millisecond)
				fmt.Fprintf(rw, "%q", r.FormValue("region"))
			}
			return remote
		})
		c := w.client(servers())
		var polls []func() result
		for i := range regions {
			polls = append(polls, background(func() result { return w.get(c, fmt.Sprint(fiveMinutePoll, "&region=r", i)) }))
		}

		for _, poll := range polls {
			assertPunctual(t, 5*time.Minute, poll())
		}

		assert.Greater(t, checks.Load(), int64(290*regions))
		w.locked(func() {
			assert.LessOrEqual(t, len(w.dials), 2*regions+30, "a poll and a check for each, and the spares")
		})
		time.Sleep(time.Second) // the last checks end
	})
}

func TestLargeRepliesThatFallDueTogetherAreSentOnce(t *testing.T) {
	const polls, size = 20, 512 << 10
	for _, roundTrip := range []time.Duration{2 * time.Millisecond, 80 * time.Millisecond, 300 * time.Millisecond} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("X-Consul-Index", fmt.Sprint(w.a.block(r)))
				fmt.Fprint(rw, strings.Repeat("x", size))
			})
			c := w.client(servers(), w.over(&wiretest.Path{RoundTrip: roundTrip, Rate: 625_000}))
			require.NoError(t, w.get(c, "/v1/status/leader").err)
			var running []func() result
			for i := range polls {
				running = append(running, background(func() result { return w.get(c, fmt.Sprint("/v1/kv/", i, "?index=10&wait=400ms")) }))
			}

			for _, wait := range running {
				require.Len(t, wait().body, size)
			}

			assert.Len(t, w.seen(), polls, "with a round trip of %v", roundTrip)
		})
	}
}

func TestAnEventStreamThatMissesTwoHeartbeatsBreaksAndMoves(t *testing.T) {
	for name, row := range map[string]struct {
		heartbeat, consumerPause time.Duration
		next                     string
	}{"missing": {time.Hour, 0, "b"}, "on time": {30 * time.Second, 0, "a"}, "not yet read": {30 * time.Second, 3 * time.Minute, "a"}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
					for w.a.handle(nil); r.Context().Err() == nil; {
						fmt.Fprint(rw, "{}\n")
						rw.(http.Flusher).Flush()
						select {
						case <-time.After(row.heartbeat):
						case <-r.Context().Done():
						}
					}
				})
				c, start := w.client(servers("http://a:1", "http://b:1")), time.Now()
				reply, err := c.Do(w.request(http.MethodGet, "/v1/event/stream", nil))
				require.NoError(t, err)
				defer reply.Body.Close()
				time.Sleep(row.consumerPause)

				_, err = io.ReadFull(reply.Body, make([]byte, 10*len("{}\n")))

				if assert.Equal(t, row.next == "a", err == nil, "%v", err); err != nil {
					assertBetween(t, time.Minute, 70*time.Second, time.Since(start))
				}
				assert.Equal(t, row.next, w.get(c, "/v1/jobs").body)
			})
		})
	}
}
