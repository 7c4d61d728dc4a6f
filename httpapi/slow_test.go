package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
)

// A server that writes its reply at once sends one chunk, however large.
func TestOneLargeChunkThatArrivesSlowlyIsNotTakenForSilence(t *testing.T) {
	const parts, part = 100, 1000
	for _, target := range []string{"/v1/jobs", "/v1/jobs?index=10&wait=1s"} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(rw http.ResponseWriter, _ *http.Request) {
				conn, _, err := http.NewResponseController(rw).Hijack()
				require.NoError(t, err)
				defer conn.Close()
				fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nX-Consul-Index: 11\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n", parts*part)
				for range parts {
					time.Sleep(200 * time.Millisecond)
					if _, err := fmt.Fprint(conn, strings.Repeat("x", part)); err != nil {
						return
					}
				}
				fmt.Fprint(conn, "\r\n0\r\n\r\n")
			})

			r := w.get(w.client(), target)

			require.NoError(t, r.err)
			assert.Equal(t, parts*part, len(r.body))
			assert.Equal(t, "a", w.agentsAsked())
		})
	}
}

func TestAReadWhoseTimeRanOutInAPauseGetsOneMoreAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		held, paused time.Duration
		status       int
	}{
		"paused":          {0, 2 * timeout, http.StatusOK},
		"held by servers": {2 * timeout, 0, http.StatusInternalServerError},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
					time.Sleep(c.held)
					w.a.handle(nil)
					failWith(http.StatusInternalServerError, "rpc error: EOF")(rw, r)
				})
				pause := func(config *httpapi.Config) {
					config.Hooks.Attempt = func(client.AttemptEvent) { time.Sleep(c.paused) }
				}

				assert.Equal(t, c.status, w.get(w.client(servers("http://a:1"), pause), "/v1/jobs").status)
			})
		})
	}
}

func TestAStaleDenialThatTheLeaderNeverConfirmedIsNotReturned(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("stale") {
				failWith(http.StatusForbidden, "Permission denied")(rw, r)
				return
			}
			<-r.Context().Done() // it has forwarded the request to a frozen leader
		})

		r := w.get(w.client(servers("http://a:1")), "/v1/jobs?stale&index=10&wait=1s")

		assert.Zero(t, r.status)
		assert.ErrorIs(t, r.err, rpc.ErrUnavailable)
	})
}
