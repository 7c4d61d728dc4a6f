package httpapi_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lockPoll is how the holder of a Consul lock learns that it may have lost it.
const lockPoll = fiveMinutePoll + "&consistent="

func TestALocksHolderHearsOfAnOutage(t *testing.T) {
	for name, row := range map[string]struct {
		servers []string
		fault   func(*agent)
		within  time.Duration
	}{
		"its only agent is killed":    {nil, (*agent).kill, 0},
		"its only agent is frozen":    {nil, (*agent).freeze, keepAlive},
		"its only agent has no peers": {nil, func(a *agent) { a.handle(failWith(500, "No known Consul servers")); a.disconnect() }, 0},
		"all three are killed":        {[]string{"http://a:1", "http://b:1", "http://c:1"}, (*agent).kill, time.Second / 2},
		"all three are frozen":        {[]string{"http://a:1", "http://b:1", "http://c:1"}, (*agent).freeze, keepAlive + 3*time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.client(servers(row.servers...))
				control := background(func() result { return w.get(c, fiveMinutePoll) })
				time.AfterFunc(time.Minute, func() { row.fault(w.a); row.fault(w.b); row.fault(w.c) })

				r := w.get(c, lockPoll)
				assert.NotEqual(t, http.StatusOK, r.status)
				assertBetween(t, time.Minute, time.Minute+row.within, r.took)

				for range 20 { // MonitorRetries asks again, with no index
					time.Sleep(2 * time.Second)
					r = w.get(c, "/v1/kv/k?consistent=")
					assert.NotEqual(t, http.StatusOK, r.status)
					assert.Less(t, r.took, time.Second/2)
				}

				for _, a := range []*agent{w.a, w.b, w.c} {
					a.restart()
					a.thaw()
					a.handle(nil)
				}
				time.Sleep(2 * time.Second)
				assert.Equal(t, http.StatusOK, w.get(c, "/v1/kv/k?consistent=").status)
				assertPunctual(t, 5*time.Minute, control())
			})
		})
	}
}

func TestAHolderStaysOnItsAgent(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		control := background(func() result { return w.get(c, fiveMinutePoll) })
		time.AfterFunc(30*time.Second, w.a.kill)

		r := w.get(c, lockPoll)

		require.Error(t, r.err)
		assert.Equal(t, 30*time.Second, r.took)
		assertPunctual(t, 5*time.Minute, control())
	})
}

func TestAHoldersPollOutlastsAnElectionThatFailsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.AfterFunc(time.Minute, func() { w.locked(func() { w.leader = "" }) })

		assertPunctual(t, 5*time.Minute, w.get(w.client(), lockPoll))
	})
}

func TestAHolderGetsTheFirstError(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(failWith(500, "No cluster leader"))

		r := w.get(w.client(), "/v1/kv/k?consistent")

		assert.Equal(t, "No cluster leader", r.body)
		assert.Equal(t, "a", w.agentsAsked())
	})
}

func TestAConsistentRequestFindsAnAgentThatHasJustComeBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers())
		w.a.kill()
		require.Error(t, w.get(c, "/v1/kv/k?consistent").err)
		time.Sleep(time.Second)
		w.a.restart()

		assertPunctual(t, 0, w.get(c, "/v1/kv/k?consistent"))
	})
}

func TestAPlainPollOfAHeldKeyHearsOfAnOutage(t *testing.T) {
	const acquire = "/v1/kv/app/leader?acquire=s1"
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	type write struct {
		target string
		answer http.HandlerFunc
	}
	yes := failWith(200, "true")
	for name, row := range map[string]struct {
		writes []write
		poll   string
		told   bool
	}{
		"held":                        {[]write{{acquire, yes}}, "app/leader?", true},
		"beneath a prefix":            {[]write{{acquire, yes}}, "app/?recurse&", true},
		"in doubt":                    {[]write{{acquire, hangUp}}, "app/leader?", true},
		"in doubt after a 500":        {[]write{{acquire, failWith(500, "rpc error making call: EOF")}}, "app/leader?", true},
		"a second try was refused":    {[]write{{acquire, yes}, {acquire, failWith(200, "false")}}, "app/leader?", true},
		"its release is in doubt":     {[]write{{acquire, yes}, {"/v1/kv/app/leader?release=s1", hangUp}}, "app/leader?", true},
		"its session was renewed":     {[]write{{acquire, yes}, {"/v1/session/renew/s1", failWith(200, "[]")}}, "app/leader?", true},
		"another key":                 {[]write{{acquire, yes}}, "app/other?", false},
		"refused":                     {[]write{{acquire, failWith(200, "false\n")}}, "app/leader?", false},
		"denied":                      {[]write{{acquire, failWith(403, "Permission denied")}}, "app/leader?", false},
		"released":                    {[]write{{acquire, yes}, {"/v1/kv/app/leader?release=s1", yes}}, "app/leader?", false},
		"its session was destroyed":   {[]write{{acquire, yes}, {"/v1/session/destroy/s1", yes}}, "app/leader?", false},
		"its session was found ended": {[]write{{acquire, yes}, {"/v1/session/renew/s1", failWith(404, "")}}, "app/leader?", false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.client()
				for _, write := range row.writes {
					w.a.handle(write.answer)
					w.put(c, write.target, "")
				}
				w.a.handle(nil)
				time.AfterFunc(30*time.Second, w.a.kill)

				r := w.get(c, "/v1/kv/"+row.poll+"index=10&wait=1m")

				if !row.told {
					assertPunctual(t, time.Minute, r)
				} else if assert.Error(t, r.err) {
					assert.Equal(t, 30*time.Second, r.took)
				}
			})
		})
	}
}

func TestAKeyCountsAsHeldBeforeItsAcquireIsAnswered(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		w.a.handle(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		acquire := background(func() result { return w.put(c, "/v1/kv/k?acquire=s1", "") })
		time.Sleep(time.Second)
		time.AfterFunc(time.Second, w.a.kill)

		assert.Error(t, w.get(c, minutePoll).err)
		assert.Error(t, acquire().err)
	})
}

func TestPastTheLocksThatAreRememberedAnyKeyMayBeHeld(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		for i := range 1025 {
			require.NoError(t, w.put(c, fmt.Sprintf("/v1/kv/%d?acquire=s1", i), "").err)
		}
		w.a.kill()

		assert.Error(t, w.get(c, "/v1/kv/1024").err)
		assert.NoError(t, w.get(c, "/v1/catalog/nodes").err, "the control moves")
	})
}

func TestARenewalMayMoveAndHasTwoSecondsInAll(t *testing.T) {
	for _, renewal := range []string{"/v1/session/renew/s1", "/v1/var/lock?lock-renew"} {
		for name, row := range map[string]struct {
			fault func(*world)
			took  time.Duration
			body  string
		}{
			"its agent is killed": {func(w *world) { w.a.kill() }, 0, "b"},
			"all are killed":      {func(w *world) { w.a.kill(); w.b.kill() }, 2 * time.Second, ""},
			"its agent is frozen": {func(w *world) { w.a.freeze() }, 2 * time.Second, ""},
		} {
			t.Run(name, func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					c := w.client(servers("http://a:1", "http://b:1"))
					require.NoError(t, w.put(c, renewal, "").err)
					row.fault(w)
					time.Sleep(time.Second / 2)

					r := w.put(c, renewal, "")

					assert.Equal(t, row.body, r.body)
					assert.Equal(t, row.body == "", r.err != nil, "%v", r.err)
					assert.Equal(t, row.took, r.took)
				})
			})
		}
	}
}
