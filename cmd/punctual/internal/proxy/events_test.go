package proxy_test

import (
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func (w *world) loggedAboveDebug() []string {
	return regexp.MustCompile(`level=(INFO|WARN|ERROR) .*`).FindAllString(w.logged(), -1)
}

func TestAMoveIsOneLineWithItsReason(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(blocking)
		for _, key := range []string{"a", "b", "c"} {
			w.send("GET /v1/kv/"+key+"?index=7", "")
		}
		time.Sleep(time.Minute)
		assert.Empty(t, w.loggedAboveDebug())

		w.agents["a"].Close()
		time.Sleep(3 * time.Minute)

		if lines := w.loggedAboveDebug(); assert.Len(t, lines, 1) {
			assert.Regexp(t, `INFO msg=moved from=a:1 to=b:1 reason="connection lost`, lines[0])
		}
	})
}

func TestALongOutageMakesFewLines(t *testing.T) {
	for name, test := range map[string]struct {
		begin  func(*world)
		reason string
	}{
		"no server": {func(w *world) { w.unreachable.Store(true); w.handle(hangingUp) }, "unavailable|refused"},
		"no leader": {func(w *world) {
			w.handle(func(rw http.ResponseWriter, _ *http.Request) {
				http.Error(rw, "No cluster leader", http.StatusInternalServerError)
			})
		}, "no leader"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.get("/v1/kv/a")
				test.begin(w)
				for range 40 {
					reply, _ := w.get("/v1/kv/a")
					assert.Equal(t, http.StatusInternalServerError, reply.StatusCode)
				}
				w.unreachable.Store(false)
				w.handle(func(http.ResponseWriter, *http.Request) {})
				w.get("/v1/kv/a")

				lines := w.loggedAboveDebug()
				assert.Less(t, len(lines), 10, lines)
				assert.Regexp(t, `(?s)INFO msg="outage: no server can answer" reason=[^\n]*(`+test.reason+`).*INFO msg=recovered server=.:1 after=`, w.logged())
			})
		})
	}
}
