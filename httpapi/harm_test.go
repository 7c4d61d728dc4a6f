package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
)

// This file tests that no answer is held back or made worse (rules 7 and 20).

func TestARebuildThatTheCallerHeardNothingOfShowsWithinSeconds(t *testing.T) {
	for name, outage := range map[string]func(*world) (end func()){
		"the agent restarts": func(w *world) func() { w.a.kill(); return w.a.restart },
		"its servers are down": func(w *world) func() {
			w.a.handle(failWith(500, "No known Consul servers"))
			w.a.disconnect()
			return func() { w.a.handle(nil) }
		},
	} {
		for _, beginsAt := range []time.Duration{0, 70 * time.Second} {
			t.Run(fmt.Sprint(name, ", a poll from ", beginsAt), func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					c, start := w.client(servers()), time.Now()
					time.AfterFunc(time.Minute, func() {
						end := outage(w)
						w.locked(func() { w.index = 3 })
						time.AfterFunc(20*time.Second, end)
					})
					time.Sleep(beginsAt)

					assert.Equal(t, "3", w.get(c, fiveMinutePoll).index())
					assertBetween(t, 80*time.Second, 90*time.Second, time.Since(start))
				})
			})
		}
	}
}

func answerWith(index int, knownLeader bool, body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("X-Nomad-Index", fmt.Sprint(index))
		rw.Header().Set("X-Nomad-KnownLeader", fmt.Sprint(knownLeader))
		fmt.Fprint(rw, body)
	}
}

// A Nomad client agent that is stopping answers so.
func TestAnAnswerThatNamesNoLeaderConfirmsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const poll = "/v1/service/web?index=10&wait=4s"
		w.a.handle(answerWith(0, false, "[]"))
		assertPunctual(t, 4*time.Second, w.get(w.client(), poll))
		assert.ErrorIs(t, w.get(w.client(servers()), poll).err, rpc.ErrNoLeader)

		w.a.handle(answerWith(0, true, "[]"))
		assert.Equal(t, "[]", w.get(w.client(), poll).body, "the control names one")
	})
}

func TestAStaleAnswerWithContentsIsReturnedIfNoLeaderCanBeAsked(t *testing.T) {
	const contents = `[{"Name": "default"}]`
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, row := range map[string]struct {
		stale, leader http.HandlerFunc
		want          string
		took          time.Duration
	}{
		"the leader answers": {answerWith(1, true, contents), answerWith(9, true, "more"), "more", 0},
		"there is none":      {answerWith(1, false, contents), hang, contents, 0},
		"it has just died":   {answerWith(1, true, contents), failWith(500, "No cluster leader"), contents, 0},
		"it is frozen":       {answerWith(1, true, contents), hang, contents, 2 * time.Second},
		"the state is empty": {answerWith(1, false, "[]"), failWith(500, "No cluster leader"), "No cluster leader", timeout},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
					if r.URL.Query().Has("stale") {
						row.stale(rw, r)
					} else {
						row.leader(rw, r)
					}
				})

				r := w.get(w.client(servers()), "/v1/node/pools?stale")

				assert.Equal(t, row.want, r.body)
				assert.Equal(t, row.took, r.took)
			})
		})
	}
}

func TestAPollThatNamesNoWaitTakesTheServersOwn(t *testing.T) {
	for _, own := range []time.Duration{20 * time.Second, 5 * time.Minute} {
		for _, target := range []string{"/v1/kv/k?index=10", "/v1/kv/k?index=10&wait=0ms", "/v1/kv/k?index=10&wait=-1s"} {
			inWorld(t, func(t *testing.T, w *world) {
				w.locked(func() { w.ownWait = own })
				c := w.client(servers())

				assertBetween(t, own, own+own/16, w.get(c, target).took)
				assert.Len(t, w.polls(), 1)

				time.AfterFunc(own/2, w.a.disconnect)
				r := w.get(c, target)
				require.NoError(t, r.err)
				assertBetween(t, own, min(2*own, 5*time.Minute+20*time.Second), r.took)
			})
		}
	}
}

// checksOf has check answer a's leader checks, and counts them.
func checksOf(a *agent, check func(http.ResponseWriter, *http.Request) bool) *atomic.Int32 {
	checks := new(atomic.Int32)
	a.locked(func() {
		a.handler = func(rw http.ResponseWriter, r *http.Request) bool {
			return r.URL.Path == "/v1/status/leader" && checks.Add(1) > 0 && check(rw, r)
		}
	})
	return checks
}

func TestChecksGiveWayToARateLimit(t *testing.T) {
	for text, want := range map[string]int32{"RPC rate limit exceeded": 10, "Your IP is issuing too many concurrent connections": 300} {
		inWorld(t, func(t *testing.T, w *world) {
			var refused atomic.Bool
			checks := checksOf(w.a, func(rw http.ResponseWriter, r *http.Request) bool {
				first := !refused.Swap(true)
				if first {
					failWith(429, text)(rw, r)
				}
				return first
			})
			c := w.client()

			assertPunctual(t, 5*time.Minute, w.get(c, fiveMinutePoll))
			assert.InDelta(t, want, checks.Swap(0), 4, text)
			assert.NotRegexp(t, "[bc]", w.agentsAsked())

			w.get(c, "/v1/kv/k?index=10&wait=30m")
			assert.Greater(t, checks.Load(), int32(250), "rule 23: the judgement expires")
		})
	}
}

func TestChecksThatUseJustAllOfARateLimitGiveWayToo(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var last atomic.Int64
		checks := checksOf(w.a, func(rw http.ResponseWriter, r *http.Request) bool {
			now := time.Now().Unix()
			tooSoon := last.Swap(now) == now
			if tooSoon {
				failWith(429, "")(rw, r)
			}
			return tooSoon
		})

		assertPunctual(t, 5*time.Minute, w.get(w.client(), fiveMinutePoll))
		assert.Less(t, checks.Load(), int32(15))
	})
}

// Nomad's Task API refuses any request that has no token.
func TestACheckThatGets401BorrowsAWaitingPollsToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var bare atomic.Int32
		checksOf(w.a, func(rw http.ResponseWriter, r *http.Request) bool {
			refuse := r.Header.Get("Authorization") != "Bearer secret"
			if refuse {
				bare.Add(1)
				failWith(401, "Unauthorized")(rw, r)
			}
			return refuse
		})
		time.AfterFunc(10*time.Second, func() { w.locked(func() { w.leader = "other:1" }) })

		assertPunctual(t, 30*time.Second, w.getAs(w.client(servers()), "secret", "/v1/services?index=10&wait=30s"))

		assert.Greater(t, len(w.polls()), 1, "the new leader was noticed")
		assert.EqualValues(t, 1, bare.Load())
	})
}

func TestChecksCarryNoTokenUnlessTheyNeedOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		checks := checksOf(w.a, func(_ http.ResponseWriter, r *http.Request) bool {
			return !assert.Empty(t, r.Header.Get("Authorization"))
		})

		assertPunctual(t, time.Minute, w.getAs(w.client(), "secret", minutePoll))
		assert.Positive(t, checks.Load())
	})
}

func TestHooksShowAnAnswerThatIsAFailure(t *testing.T) {
	for status, want := range map[int]rpc.Reason{200: "", 404: "", 400: rpc.ReasonRejected, 403: rpc.ReasonPermissionDenied, 500: rpc.ReasonRejected} {
		for _, method := range []string{http.MethodGet, http.MethodPut} {
			inWorld(t, func(t *testing.T, w *world) {
				var reasons []rpc.Reason
				c := w.client(func(c *httpapi.Config) {
					c.Hooks.Attempt = func(e client.AttemptEvent) { reasons = append(reasons, e.Reason) }
					c.Hooks.Call = func(e client.CallEvent) {
						reasons = append(reasons, e.Reason)
						assert.Equal(t, want != "", e.Err != nil)
						assert.NotContains(t, fmt.Sprint(e.Err), "s3cr3t-token")
					}
				})
				w.a.handle(failWith(status, "about s3cr3t-token"))
				req := w.request(method, "/v1/catalog/nodes", strings.NewReader(""))
				req.Header.Set("X-Consul-Token", "s3cr3t-token")

				r := send(c, req)

				assert.Equal(t, fmt.Sprint(status, " about s3cr3t-token"), fmt.Sprint(r.status, " ", r.body), "the answer comes back as it came")
				assert.Equal(t, []rpc.Reason{want, want}, reasons, "%s: %d", method, status)
			})
		}
	}
}
