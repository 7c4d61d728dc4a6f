package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/wiretest"
)

// This file tests rule 22.

// arrive begins n polls of one URL, 20 ms apart.
func (w *world) arrive(c *http.Client, n int, wait func(i int) time.Duration) (polls []func() result) {
	for i := range n {
		polls = append(polls, background(func() result { return w.get(c, fmt.Sprint("/v1/kv/k?index=10&wait=", wait(i))) }))
		time.Sleep(20 * time.Millisecond)
	}
	return polls
}

func minutes(i int) time.Duration { return 2*time.Minute + time.Duration(i)*time.Second }

func TestAChangeCostsTwoRepliesHoweverManyShare(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		polls := w.arrive(w.client(), 500, minutes)
		start := time.Now()
		w.write()

		for _, poll := range polls {
			r := poll()
			require.Equal(t, "11 a", r.index()+" "+r.body)
			r.header.Del("X-Consul-Index") // each has its own
		}
		assert.Zero(t, time.Since(start))
		assert.Len(t, w.seen(), 2)
	})
}

func TestEachWhoSharesKeepsItsOwnDeadlineThroughFaults(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"none":     func(*world) {},
		"a kill":   func(w *world) { w.a.kill() },
		"a freeze": func(w *world) { w.a.freeze() },
		"errors":   func(w *world) { w.a.handle(failWith(500, "No known Consul servers")); w.a.disconnect() },
		"a leader": func(w *world) { w.locked(func() { w.leader = "other:1" }) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				time.AfterFunc(time.Minute, func() { fault(w) })

				for i, poll := range w.arrive(w.client(), 100, minutes) {
					assertPunctual(t, minutes(i), poll())
				}
				if name != "errors" { // after each, any of them may be the first to try again
					assert.Less(t, len(w.polls()), 60)
				}
			})
		})
	}
}

func TestDeadlinesWithinSlackShareARead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		first := background(func() result { return w.get(c, fiveMinutePoll) })
		time.Sleep(time.Second)
		wait := func(i int) time.Duration { return 20*time.Second - time.Duration(i)*(20*time.Millisecond-slack/100) }

		for i, poll := range w.arrive(c, 100, wait) {
			assertPunctual(t, wait(i), poll())
		}
		assert.LessOrEqual(t, len(w.seen()), 1+2)
		first()
	})
}

func TestAnAnswerComesFromARequestSentAfterItsCallerArrived(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(w.over(&wiretest.Path{RoundTrip: 100 * time.Millisecond}))
		first := background(func() result { return w.get(c, minutePoll) })
		time.Sleep(10 * time.Second)
		w.write()
		time.Sleep(10 * time.Millisecond) // the first's answer is on its way
		w.write()

		assert.Equal(t, "12", w.get(c, minutePoll).index(), "it sees its own write")
		assert.Equal(t, "11", first().index())
	})
}

func TestARevokedTokenGetsNoDataFromASharedPoll(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		before := background(func() result { return w.getAs(c, "token", minutePoll) })
		time.Sleep(time.Second)
		w.a.handle(failWith(403, "ACL not found"))
		time.AfterFunc(10*time.Second, w.write)

		assert.Equal(t, http.StatusForbidden, w.getAs(c, "token", minutePoll).status)
		assert.Equal(t, http.StatusOK, before().status, "as with the plain client")
	})
}

func TestOnlyIdenticalPollsShare(t *testing.T) {
	const path = "/v1/discovery-chain/web"
	for name, row := range map[string]struct {
		method, target, body, header string
		shares                       bool
	}{
		"another wait":   {"POST", path + "?wait=2m&index=10", "{}", "t", true},
		"another token":  {"POST", path + "?index=10&wait=1m", "{}", "u", false},
		"another body":   {"POST", path + "?index=10&wait=1m", "[]", "t", false},
		"another method": {"PUT", path + "?index=10&wait=1m", "{}", "t", false},
		"another path":   {"POST", path + "2?index=10&wait=1m", "{}", "t", false},
		"another query":  {"POST", path + "?index=10&wait=1m&dc=", "{}", "t", false},
		"no wait":        {"POST", path + "?index=10", "{}", "t", false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.client()
				poll := func(method, target, body, token string) func() result {
					req := w.request(method, target, io.NopCloser(strings.NewReader(body)))
					req.Header.Set("X-Consul-Token", token)
					defer time.Sleep(time.Second)
					return background(func() result { return send(c, req) })
				}
				first, second := poll("POST", path+"?index=10&wait=1m", "{}", "t"), poll(row.method, row.target, row.body, row.header)

				assert.Equal(t, row.shares, len(w.seen()) == 1)
				assert.NoError(t, first().err)
				assert.NoError(t, second().err)
			})
		})
	}
}

func TestHoldersShareNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		first := background(func() result { return w.get(c, lockPoll) })
		second := background(func() result { return w.get(c, lockPoll) })

		assert.Len(t, w.seen(), 2)
		first()
		second()
	})
}

func TestASharedPollOutlastsTheCallerThatSentIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		ctx, cancel := context.WithCancel(t.Context())
		first := background(func() result { return send(c, w.request(http.MethodGet, fiveMinutePoll, nil).WithContext(ctx)) })
		time.Sleep(time.Second)
		time.AfterFunc(time.Second, cancel)
		time.AfterFunc(10*time.Second, w.write)

		r := w.get(c, fiveMinutePoll)

		assert.Equal(t, "11", r.index())
		assert.Equal(t, 10*time.Second, r.took)
		assert.ErrorIs(t, first().err, context.Canceled)
		assert.Len(t, w.polls(), 1)
	})
}

func TestPollsThatNameNoWaitShareTheServersOwn(t *testing.T) {
	for _, own := range []time.Duration{20 * time.Second, 5 * time.Minute} {
		inWorld(t, func(t *testing.T, w *world) {
			w.locked(func() { w.ownWait = own })
			c := w.client()
			first := background(func() result { return w.get(c, "/v1/kv/k?index=10") })
			time.Sleep(own / 2)

			if r := w.get(c, "/v1/kv/k?index=10"); own < time.Minute {
				assertBetween(t, own/2, own, r.took)
			} else {
				assertBetween(t, own, own+own/16, r.took)
			}
			assertBetween(t, own, own+own/16, first().took)
		})
	}
}

func TestPollsThatShareATurnHaveOneASecond(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(30)
		c := w.client()
		others := w.pollMany(c, 10, fiveMinutePoll)
		time.Sleep(time.Second)
		polls := w.arrive(c, 100, func(int) time.Duration { return 30 * time.Second })
		before := len(w.seen())
		time.Sleep(20 * time.Second)

		assert.LessOrEqual(t, len(w.seen())-before, 20*(10+1))
		for _, poll := range polls {
			assertPunctual(t, 30*time.Second, poll())
		}
		others()
	})
}
