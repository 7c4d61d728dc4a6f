package httpapi_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
)

// This file tests rule 21 over HTTP/1.1.

const nomadsRefusal = "HTTP/1.1 429 Too Many Requests\r\nContent-Length: 50\r\n\r\nYour IP is issuing too many concurrent connections"

func (a *agent) limitTo(conns int) { a.locked(func() { a.maxConns, a.keepsPolls = conns, true }) }

func (a *agent) openConns() (n int) {
	a.seen()
	a.locked(func() { n = len(a.conns) })
	return n
}

func (a *agent) refusals() (n int) {
	a.locked(func() { n = a.refused })
	return n
}

// pollMany begins n polls, no two of them identical. Its function returns their results.
func (w *world) pollMany(c *http.Client, n int, target string) func() []result {
	results := make([]result, n)
	var polls sync.WaitGroup
	for i := range n {
		polls.Go(func() { results[i] = w.get(c, fmt.Sprint(target, "&n=", i)) })
	}
	return func() []result {
		polls.Wait()
		return results
	}
}

func TestAnyNumberOfPollsFitsALimitAndLeavesRoom(t *testing.T) {
	for name, refusal := range map[string]string{"Consul hangs up": "", "Nomad answers first": nomadsRefusal} {
		t.Run(name, func(t *testing.T) {
			var logged, standard bytes.Buffer
			defer log.SetOutput(log.Writer())
			log.SetOutput(&standard)
			inWorld(t, func(t *testing.T, w *world) {
				w.a.limitTo(100)
				w.locked(func() { w.a.refusal = refusal })
				c := w.client(func(c *httpapi.Config) { c.Logger = slog.New(slog.NewTextHandler(&logged, nil)) })
				idle, changed := w.pollMany(c, 100, "/v1/kv/k?index=11&wait=20s"), w.pollMany(c, 900, fiveMinutePoll)
				time.Sleep(time.Second)
				refused, before := w.a.refusals(), len(w.seen())

				for range 10 {
					time.Sleep(time.Second)
					assert.LessOrEqual(t, w.a.openConns(), 100-14, "a neighbour has room")
					assert.Zero(t, w.put(c, "/v1/kv/other", "").took, "a write does not wait")
				}
				assert.LessOrEqual(t, len(w.seen())-before, 10*200+20, "turns")
				assert.InDelta(t, 75, len(w.polls()), 5, "polls that are parked")
				assert.Equal(t, refused, w.a.refusals(), "it has not looked again")

				w.write()
				for _, r := range changed() {
					require.Equal(t, "11", r.index(), "%v", r.err)
					require.Less(t, r.took, (11+5)*time.Second)
				}
				for _, r := range idle() {
					require.NoError(t, r.err)
					require.LessOrEqual(t, r.took, 20*time.Second+slack)
				}
				assert.NotRegexp(t, "[bc]", w.agentsAsked())
			})
			assert.Equal(t, 1, strings.Count(logged.String(), "http_max_conns_per_client"))
			assert.Empty(t, standard.String())
		})
	}
}

func TestPollsThatTakeTurnsKeepTheirDeadline(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(40)
		for _, r := range w.pollMany(w.client(), 30, minutePoll)() {
			assertPunctual(t, time.Minute, r)
		}

		last := map[string]time.Time{}
		for _, r := range w.seen() {
			if n := r.FormValue("n"); !r.URL.Query().Has("index") && time.Since(r.at) > slack {
				assert.GreaterOrEqual(t, r.at.Sub(last[n]), time.Second, "one turn a second")
				assert.Equal(t, "identity", r.Header.Get("Accept-Encoding"))
				last[n] = r.at
			}
		}
		assert.NotEmpty(t, last)
	})
}

func TestWithARaisedLimitAllPollsPark(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		results := w.pollMany(w.client(), 500, minutePoll)
		time.Sleep(time.Second)

		assert.Len(t, w.polls(), 500)
		assert.Len(t, w.seen(), 500, "none has taken a turn")
		assert.LessOrEqual(t, w.a.openConns(), 500+3, "the spares are closed")
		results()
	})
}

func TestFivePollsParkWithNoSpares(t *testing.T) {
	for polls, most := range map[int]int{5: 2 + 5, 6: 2 + 6 + 20} {
		inWorld(t, func(t *testing.T, w *world) {
			w.pollMany(w.client(), polls, "/v1/kv/k?index=10&wait=30s")()
			w.locked(func() { assert.Len(t, w.dials, most) })
		})
	}
}

func TestALimitIsLookedAtAgainAfterFiveMinutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(40)
		results := w.pollMany(w.client(), 60, "/v1/kv/k?index=10&wait=10m")
		time.Sleep(time.Minute)
		w.a.limitTo(0)
		time.Sleep(3 * time.Minute)
		assert.LessOrEqual(t, w.a.openConns(), 26)

		time.Sleep(time.Minute + 2*time.Second)
		assert.GreaterOrEqual(t, w.a.openConns(), 60)
		results()
	})
}

func TestTurnsTakeAFifthOfAServersTime(t *testing.T) {
	for _, cost := range []time.Duration{10 * time.Millisecond, 300 * time.Millisecond} {
		inWorld(t, func(t *testing.T, w *world) {
			var turns atomic.Int64
			w.a.limitTo(30)
			w.a.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				if !isProbe(r) && !r.URL.Query().Has("index") {
					turns.Add(1)
					time.Sleep(cost)
				}
				return false
			})
			polls := 8 + int(2*time.Second/cost)
			results := w.pollMany(w.client(w.over(&wiretest.Path{RoundTrip: 20 * time.Millisecond})), polls, "/v1/kv/k?index=10&wait=3m")
			time.Sleep(time.Minute)
			turns.Store(0)
			time.Sleep(100 * time.Second)

			assert.InDelta(t, 19, (time.Duration(turns.Load()) * cost).Seconds(), 2.5, "of %v each", cost)
			for _, r := range results() {
				require.NoError(t, r.err)
			}
		})
	}
}

func TestAPollWhoseTurnWouldComeTooRarelyFailsAndNamesTheLimit(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(30)
		w.a.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if !isProbe(r) {
				time.Sleep(50 * time.Millisecond)
			}
			return false
		})

		failed := 0
		for _, r := range w.pollMany(w.client(), 200, fiveMinutePoll)() {
			if r.err != nil {
				failed++
				require.ErrorIs(t, r.err, rpc.ErrUnavailable)
				require.ErrorContains(t, r.err, "http_max_conns_per_client")
			}
		}
		assert.InDelta(t, 200-4*30, failed, 15, "four turns a second serve 120 polls")
	})
}

func TestPollsThatTakeTurnsOutlastALongElection(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(40)
		time.AfterFunc(10*time.Second, func() {
			w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
				time.Sleep(5 * time.Second)
				failWith(500, "No cluster leader")(rw, r)
			})
		})
		time.AfterFunc(2*time.Minute, func() { w.a.handle(nil) })

		for _, r := range w.pollMany(w.client(servers()), 200, "/v1/kv/k?index=10&wait=3m")() {
			assertPunctual(t, 3*time.Minute, r)
		}
	})
}

func TestAnElectionClosesNoPollAndLocksNobodyOut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(100)
		results := w.pollMany(w.client(servers()), 60, fiveMinutePoll+"&stale")
		for _, leader := range []string{"leader:1", "", "other:1"} {
			w.locked(func() { w.leader = leader })
			time.Sleep(10 * time.Second)
			assert.LessOrEqual(t, w.a.openConns(), 100-14)
		}

		w.write()
		for _, r := range results() {
			assert.Equal(t, "11", r.index())
			assert.Equal(t, 30*time.Second, r.took, "its first attempt was answered")
		}
	})
}

func TestPollsThatFallDueInAnElectionLockNobodyOut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(100)
		elected := make(chan struct{})
		w.a.intercept(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("index") {
				failWith(500, "No cluster leader")(rw, r)
				return true
			} else if !isProbe(r) {
				<-elected
			}
			return false
		})
		c := w.client(servers())
		var calls sync.WaitGroup
		for i := range 150 {
			calls.Go(func() { assert.NoError(t, w.get(c, fmt.Sprint("/v1/kv/k?index=10&wait=1ms&n=", i)).err) })
			time.Sleep(30 * time.Millisecond)
		}
		time.Sleep(time.Second)

		assert.InDelta(t, 100-14-5, w.a.openConns(), 5, "it uses the room that there is, and a neighbour has the rest")
		close(elected)
		calls.Wait()
	})
}

func TestAbandonedPollsKeepTheirPlaces(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(100)
		c := w.client()
		for i := range 300 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(200*time.Millisecond, cancel)
			require.ErrorIs(t, send(c, w.request(http.MethodGet, fmt.Sprint(fiveMinutePoll, "&n=", i), nil).WithContext(ctx)).err, context.Canceled)
		}
		assert.LessOrEqual(t, w.a.openConns(), 100-14)

		time.Sleep(6 * time.Minute)
		assert.Zero(t, w.a.openConns())
	})
}

func TestAServerThatLetsGoOfAnAbandonedPollIsToldAtOnce(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	told := make(chan struct{})
	agent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if !isProbe(r) {
			cancel()
			<-r.Context().Done()
			close(told)
		}
	}))
	t.Cleanup(agent.Close)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, agent.URL+fiveMinutePoll, nil)
	require.NoError(t, err)

	require.ErrorIs(t, send(newClient(t, httpapi.Config{}), req).err, context.Canceled)
	select {
	case <-told:
	case <-time.After(time.Minute):
		t.Error("the handler still runs")
	}
}

func TestMoreWritersThanConnectionsAllSucceed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(100)
		w.a.handle(func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) })
		c := w.client()
		var writers sync.WaitGroup
		for range 300 {
			writers.Go(func() {
				for range 5 {
					assert.NoError(t, w.put(c, "/v1/kv/k", "value").err)
				}
			})
		}
		time.Sleep(1500 * time.Millisecond)
		assert.LessOrEqual(t, w.a.openConns(), 80)
		writers.Wait()
		assert.Len(t, w.seen(), 1500)
	})
}

func TestAServerThatNeighboursHaveFilledIsNamedAndUsedAgainSoon(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(1) // which the pings take
		c := w.client(servers())

		r := w.put(c, "/v1/kv/k", "value")
		assert.ErrorContains(t, r.err, "http_max_conns_per_client")
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(r.err))

		time.AfterFunc(10*time.Second, func() { w.a.limitTo(0) })
		assertPunctual(t, time.Minute, w.get(c, minutePoll))
		assert.NotEmpty(t, w.polls(), "it has parked")
	})
}

func TestAHolderNeverWaitsBehindPolls(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(60)
		c := w.client()
		others := w.pollMany(c, 500, minutePoll)
		time.Sleep(10 * time.Second)
		time.AfterFunc(10*time.Second, w.write)

		assert.Zero(t, w.put(c, "/v1/session/renew/s1", "").took)
		assert.Equal(t, 10*time.Second, w.get(c, lockPoll).took)
		others()
	})
}

func TestMaxConnsIsKeptWithNoRefusal(t *testing.T) {
	for _, most := range []int{8, 80} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.limitTo(most)
			c := w.client(func(c *httpapi.Config) { c.MaxConns = most })
			results := w.pollMany(c, 200, minutePoll)
			time.Sleep(10 * time.Second)

			assert.NoError(t, w.put(c, "/v1/kv/k", "").err)
			assert.GreaterOrEqual(t, len(w.polls()), most-8)
			for _, r := range results() {
				assertPunctual(t, time.Minute, r)
			}
			assert.Zero(t, w.a.refusals())
		})
	}
	_, err := httpapi.New(httpapi.Config{MaxConns: 7})
	assert.ErrorContains(t, err, "MaxConns is 7; it must be at least 8")
}

func TestAServerThatClosesAfterEachAnswerIsServed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.intercept(func(rw http.ResponseWriter, _ *http.Request) bool {
			rw.Header().Set("Connection", "close")
			return false
		})
		c := w.client(servers())

		assert.Equal(t, "a", w.put(c, "/v1/kv/k", "value").body)
		for _, r := range w.pollMany(c, 10, minutePoll)() {
			assertPunctual(t, time.Minute, r)
		}
	})
}

func TestAHostInUseKeepsItsConnectionsHoweverManyThereAre(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers())
		for i := range 100 {
			require.NoError(t, w.get(c, fmt.Sprintf("/gateway%d/v1/jobs", i)).err)
		}
		w.get(c, "/v1/jobs")
		var dials int
		w.locked(func() { dials = len(w.dials) })

		for range 100 {
			require.NoError(t, w.get(c, "/v1/jobs").err)
		}

		w.locked(func() { assert.Len(t, w.dials, dials) })
		assert.LessOrEqual(t, w.a.openConns(), 3*64)
	})
}

func TestOnlyAServerOnAnotherMachineIsAskedForGzip(t *testing.T) {
	for _, asked := range []string{"", "gzip"} {
		for server, want := range map[string]bool{"http://a:1": true, "unix:///run/a": false, "http://127.0.0.1:1": false} {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.client(servers(server), func(c *httpapi.Config) { c.Dial = w.a.listener.Dial })
				req := w.request(http.MethodGet, strings.Replace(server, "unix:///run/a", "http://localhost", 1)+"/v1/jobs", nil)
				if asked != "" {
					req.Header.Set("Accept-Encoding", asked)
				}

				require.NoError(t, send(c, req).err)
				assert.Equal(t, want, w.seen()[0].Header.Get("Accept-Encoding") == "gzip", server)
				assert.Equal(t, asked, req.Header.Get("Accept-Encoding"), "the caller's request is not changed")
			})
		}
	}
}
