package httpapi_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
)

const (
	fiveMinutePoll = "/v1/kv/k?index=10&wait=300000ms"
	minutePoll     = "/v1/kv/k?index=10&wait=1m"
)

func TestAPollKeepsItsDeadlineThroughFaults(t *testing.T) {
	failing := func(status int, text string) func(*world) {
		return func(w *world) { w.a.handle(failWith(status, text)); w.a.disconnect() }
	}
	for name, fault := range map[string]func(*world){
		"none":                   func(*world) {},
		"killed":                 func(w *world) { w.a.kill() },
		"frozen":                 func(w *world) { w.a.freeze() },
		"connections closed":     func(w *world) { w.a.disconnect() },
		"all restart":            func(w *world) { w.a.kill(); w.b.kill(); w.c.kill(); time.AfterFunc(30*time.Second, w.a.restart) },
		"its server dies":        failing(500, "rpc error making call: rpc error making call: EOF"),
		"it cannot forward":      failing(500, "rpc error: failed to get conn: connection refused"),
		"it knows no server":     failing(500, "No known Consul servers"),
		"it is rate limited":     failing(429, ""),
		"no back end is left":    failing(503, "<html>"),
		"the back end is killed": failing(502, "<html>"),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				start := time.Now()
				time.AfterFunc(4*time.Minute, func() { fault(w) })

				assertPunctual(t, 5*time.Minute, w.get(w.client(), fiveMinutePoll))

				for _, r := range w.seen() {
					wait, _ := time.ParseDuration(r.FormValue("wait"))
					assert.LessOrEqual(t, r.at.Sub(start)+wait, 5*time.Minute, "each asks only for what remains")
					assert.Equal(t, wait > 0, r.URL.Query().Has("index"))
				}
			})
		})
	}
}

func TestThePlainTransportStartsTheWaitAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		plain := &http.Client{Transport: &http.Transport{DialContext: w.dial}}
		defer plain.CloseIdleConnections()
		w.get(plain, "/v1/kv/k")
		time.AfterFunc(4*time.Minute, w.a.disconnect)

		assert.Greater(t, w.get(plain, fiveMinutePoll).took, 9*time.Minute)
	})
}

func TestAChangeIsSeenSoonWhateverFreezes(t *testing.T) {
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, row := range map[string]struct {
		freeze func(*world)
		within time.Duration
	}{
		"the agent": {func(w *world) { w.a.freeze() }, keepAlive},
		"the leader": {func(w *world) {
			w.a.handle(nil)
			w.locked(func() { w.leader = "leader:2" })
		}, time.Second},
		"the server that the agent forwards to": {func(w *world) {
			w.locked(func() {
				w.a.handler = func(rw http.ResponseWriter, r *http.Request) bool {
					if r.URL.Path != "/v1/status/ping" {
						hang(rw, r)
					}
					return true
				}
			})
		}, 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(hang) // the poll is parked where it will hear nothing
				poll := background(func() result { return w.get(w.client(), fiveMinutePoll) })
				time.Sleep(time.Minute + time.Millisecond)

				row.freeze(w)
				w.write()

				r := poll()
				assert.Equal(t, "11", r.index())
				assertBetween(t, time.Minute, time.Minute+row.within, r.took)
			})
		})
	}
}

func TestAnAgentWhoseLeaderQuestionHangsIsNotTakenForDead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.locked(func() {
			w.a.handler = func(_ http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != "/v1/status/leader" {
					return false
				}
				<-r.Context().Done()
				return true
			}
		})
		assertPunctual(t, 5*time.Minute, w.get(w.client(servers(), func(c *httpapi.Config) { c.Slack = time.Millisecond }), fiveMinutePoll))
		assert.Less(t, len(w.polls()), 3)
	})
}

// The agent turns to another server once gossip says so, but leaves what it has forwarded where it is.
func TestPollsLeaveTheFrozenServerOfTheOnlyAgent(t *testing.T) {
	for frozenFor, wantRequests := range map[time.Duration]int{8 * time.Second: 2, 2 * time.Second: 1} {
		inWorld(t, func(t *testing.T, w *world) {
			frozen := time.Now().Add(time.Minute)
			over := frozen.Add(frozenFor)
			w.locked(func() {
				w.a.handler = func(_ http.ResponseWriter, r *http.Request) bool {
					now := time.Now()
					if r.URL.Path == "/v1/status/leader" && now.After(frozen) && now.Before(over) {
						<-r.Context().Done()
					}
					return false
				}
			})
			poll := background(func() result { return w.get(w.client(servers()), fiveMinutePoll) })

			time.Sleep(time.Until(over) + 2*time.Second)
			assert.Len(t, w.polls(), wantRequests, "frozen for %v", frozenFor)
			assertPunctual(t, 5*time.Minute, poll())
		})
	}
}

func TestWhatCountsAsAPoll(t *testing.T) {
	for target, want := range map[string]time.Duration{
		"/v1/kv/k?wait=20m&index=10":        20 * time.Minute,
		"/v1/kv/k?index=9&wait=1m":          0,
		"/v1/kv/k?index=0&wait=1m":          0,
		"/v1/kv/k?wait=1m":                  0,
		"/v1/event/stream?index=9&wait=60s": 0,
	} {
		inWorld(t, func(t *testing.T, w *world) { assertPunctual(t, want, w.get(w.client(), target)) })
	}
}

func TestOnlyTheWaitAndTheIndexOfAQueryAreEverChanged(t *testing.T) {
	for _, query := range []string{"index=10&wait=5", "index=ten&wait=1m", "index=0&wait=1m", "hash=abc&wait=1m", "b=%2f&a&b=+;"} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(failWith(400, "bad"))
			assert.Equal(t, 400, w.get(w.client(), "/v1/kv/a%2Fb//c?"+query).status)
			assert.Equal(t, "/v1/kv/a%2Fb//c?"+query, w.seen()[0].RequestURI)
		})
	}
	inWorld(t, func(t *testing.T, w *world) {
		w.get(w.client(), "/v1/kv/k?z=%2f&wait=100ms&index=10&recurse")
		assert.Equal(t, "z=%2f&index=10&recurse&wait=100ms", w.seen()[0].URL.RawQuery)
	})
}

func TestRepliesWithOddIndexes(t *testing.T) {
	for name, row := range map[string]struct {
		target, index string
		status        int
		took          time.Duration
		want          string
	}{
		"none: the path does not block": {minutePoll, "", 200, 0, ""},
		"a 404 blocks":                  {minutePoll, "10", 404, time.Minute, "10"},
		"a 400 does not":                {minutePoll, "10", 400, 0, "10"},
		"0 counts as 1":                 {"/v1/jobs?index=1&wait=1m", "0", 200, time.Minute, "1"},
		"a hash may be lower":           {"/v1/event/list?index=10&wait=1m", "3", 200, 0, "3"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, _ *http.Request) {
					if row.index != "" {
						rw.Header().Set("X-Nomad-Index", row.index)
					}
					rw.WriteHeader(row.status)
				})

				r := w.get(w.client(), row.target)

				assert.Equal(t, row.status, r.status)
				assert.Equal(t, row.took, r.took)
				assert.Equal(t, row.want, r.header.Get("X-Nomad-Index"))
				assert.Equal(t, row.took == 0, len(w.seen()) == 1)
			})
		})
	}
}

func TestAStaleAnswerThatIsOldEmptyOrDeniedIsPutToTheLeader(t *testing.T) {
	for _, param := range []string{"stale", "stale=", "stale=false", "stale&max_stale=5s"} {
		for target, staleAnswer := range map[string]string{"index=9&wait=1m": "7", "a=b": "1", "c=d": "denied"} {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
					switch {
					case !strings.Contains(r.URL.RawQuery, "stale"):
						rw.Header().Set("X-Consul-Index", "10")
					case staleAnswer == "denied":
						rw.WriteHeader(http.StatusForbidden)
					default:
						rw.Header().Set("X-Consul-Index", staleAnswer)
					}
				})
				assertPunctual(t, 0, w.get(w.client(), "/v1/kv/k?"+param+"&"+target))
				assert.Len(t, w.seen(), 2)
			})
		}
	}
}

func TestAJobsAllocationsAreReadAgainAfterAWait(t *testing.T) {
	for path, want := range map[string]int{"/v1/job/web/allocations": 2, "/v1/allocations": 1} {
		inWorld(t, func(t *testing.T, w *world) {
			time.AfterFunc(time.Second, w.write)
			assert.Equal(t, "11", w.get(w.client(), path+"?index=10").index())
			assert.Len(t, w.seen(), want)
		})
	}
}

func TestTheContextEndsAPollAndCapsItsWait(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()

		r := send(w.client(), w.request(http.MethodGet, fiveMinutePoll, nil).WithContext(ctx))

		assert.ErrorIs(t, r.err, context.DeadlineExceeded)
		assert.Equal(t, 10*time.Second, r.took)
		assert.Equal(t, "10000ms", w.seen()[0].FormValue("wait"))
	})
}

func TestTimeoutDoesNotCutOffAServerThatIsAlive(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(http.ResponseWriter, *http.Request) { time.Sleep(10 * time.Minute) })

			r := send(w.client(), w.request(method, "/v1/agent/service/web", nil))

			require.NoError(t, r.err)
			assert.Equal(t, 10*time.Minute, r.took)
			assert.Len(t, w.seen(), 1)
		})
	}
}

func TestALoadBalancerThatCutsPollsAtASteadyAgeIsAskedForLess(t *testing.T) {
	for name, cut := range map[string]http.HandlerFunc{"504": failWith(504, "<html>"), "hang-up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				cuts := 0
				w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
					ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
					defer cancel()
					rw.Header().Set("X-Consul-Index", fmt.Sprint(w.a.block(r.WithContext(ctx))))
					if ctx.Err() != nil {
						w.locked(func() { cuts++ })
						cut(rw, r)
					}
				})
				c := w.client()

				assertPunctual(t, 5*time.Minute, w.get(c, fiveMinutePoll))
				assertPunctual(t, 5*time.Minute, w.get(c, fiveMinutePoll))

				w.locked(func() { assert.Equal(t, 2, cuts) })
				assert.Empty(t, strings.Trim(w.agentsAsked(), "a"))
			})
		})
	}
}

func TestPollsThatOneFaultCutsTogetherTeachNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(10 * time.Second)
			w.a.handle(nil)
			failWith(502, "<html>")(rw, r)
		})
		c := w.client()
		first := background(func() result { return w.get(c, fiveMinutePoll+"&another") })
		assertPunctual(t, 5*time.Minute, w.get(c, fiveMinutePoll))
		assertPunctual(t, 5*time.Minute, first())
		assert.Len(t, w.polls(), 6, "each is cut, waits 5 s for rule 7, and then waits for the rest")
	})
}

func TestMaxWaitBoundsTheTimeOnAFrozenBackEnd(t *testing.T) {
	for maxWait, want := range map[time.Duration]time.Duration{0: time.Minute, 16 * time.Second: 17*time.Second + keepAlive} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(_ http.ResponseWriter, r *http.Request) {
				w.a.handle(nil)
				w.write()
				<-r.Context().Done()
			})

			r := w.get(w.client(func(c *httpapi.Config) { c.MaxWait = maxWait }), fiveMinutePoll)

			assert.Equal(t, "11", r.index())
			assert.Equal(t, want, r.took)
		})
	}
}

func TestCloseEndsAPoll(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		transport := w.transport()
		time.AfterFunc(time.Second, func() { transport.Close() })

		for _, want := range []time.Duration{time.Second, 0} {
			r := w.get(transport.Client(), minutePoll)
			assert.ErrorIs(t, r.err, rpc.ErrClosed)
			assert.Equal(t, want, r.took)
		}
	})
}
