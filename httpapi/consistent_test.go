package httpapi_test

import (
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

func TestALocksPollGoesOnWhereAnotherAgentAnswers(t *testing.T) {
	cutOff := func(a *agent) {
		a.handle(func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Minute)
			failWith(500, "rpc error making call: EOF")(rw, r)
		})
	}
	for name, fault := range map[string]func(*world){
		"killed":                    func(w *world) { time.AfterFunc(time.Minute, w.a.kill) },
		"frozen":                    func(w *world) { time.AfterFunc(time.Minute, w.a.freeze) },
		"cut off from the servers":  func(w *world) { cutOff(w.a) },
		"and so is a second":        func(w *world) { cutOff(w.a); w.b.handle(failWith(500, "No known Consul servers")) },
		"an election, and no error": func(w *world) { time.AfterFunc(time.Minute, func() { w.locked(func() { w.leader = "" }) }) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				fault(w)
				assertPunctual(t, 5*time.Minute, w.get(w.client(), lockPoll))
			})
		})
	}
}

func TestAConsistentRequestTriesEachAgentOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handleAll(failWith(500, "No cluster leader"))

		r := w.get(w.client(), "/v1/kv/k?consistent")

		assert.Equal(t, "No cluster leader", r.body)
		assert.LessOrEqual(t, r.took, 3*time.Second)
		assert.ElementsMatch(t, []rune("abc"), []rune(w.agentsAsked()))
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
