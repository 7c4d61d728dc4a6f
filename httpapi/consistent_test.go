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
