package httpapi_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
)

func (w *world) handleAll(f http.HandlerFunc) {
	for _, a := range []*agent{w.a, w.b, w.c} {
		a.handle(f)
	}
}

func TestAnAnswerThatIsNotRetriedComesBackAsItCame(t *testing.T) {
	for _, row := range []struct {
		target string
		status int
		text   string
		took   time.Duration
	}{
		{minutePoll, 500, "rpc error making call: Failed to create boolean expression evaluator: 1:3", 0},
		{minutePoll, 403, "Permission denied", 0},
		{minutePoll + "&stale", 403, "Permission denied", 0},
		{minutePoll + "&dc=typo", 500, "rpc error making call: No path to datacenter", 0},
		{"/v1/agent/health/service/name/web", 429, "warning", 0},
		{"/v1/agent/health/service/name/web", 503, "critical", 0},
		{"/v1/operator/autopilot/health", 429, "{}", 0},
		{"/v1/event/stream", 403, "Permission denied", 0},
		// Time is up.
		{minutePoll, 500, "No cluster leader", time.Minute + grace},
		{"/v1/jobs", 503, "<html>", timeout},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.handleAll(failWith(row.status, row.text))

			r := w.get(w.client(), row.target)

			require.NoError(t, r.err, row)
			assert.Equal(t, []string{fmt.Sprint(row.status), row.text, "the server"}, []string{fmt.Sprint(r.status), r.body, r.header.Get("X-From")})
			assert.Equal(t, row.took, r.took, row)
		})
	}
}

func TestAFailureThatWasOvercomeIsNotReturnedLater(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(failWith(500, "No cluster leader"))
		time.AfterFunc(time.Second, func() { w.a.handle(nil) })
		time.AfterFunc(30*time.Second, w.a.kill)

		r := w.get(w.client(servers(), func(c *httpapi.Config) { c.MaxWait = 10 * time.Second }), minutePoll)

		assert.ErrorIs(t, r.err, rpc.ErrUnavailable)
		assert.ErrorContains(t, r.err, "refused")
	})
}

func TestAnErrorInGzipIsUnderstoodAndStaysPacked(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		fmt.Fprint(packer, "No cluster leader")
		require.NoError(t, packer.Close())
		w.handleAll(func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Encoding", "gzip")
			failWith(500, packed.String())(rw, r)
		})
		req := w.request(http.MethodGet, "/v1/jobs", nil)
		req.Header.Set("Accept-Encoding", "gzip")

		r := send(w.client(), req)

		assert.Equal(t, timeout, r.took)
		assert.Equal(t, packed.String(), r.body)
	})
}

func TestABodyThatIsCutHalfWayIsAskedForAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(func(rw http.ResponseWriter, _ *http.Request) {
			w.a.handle(nil)
			fmt.Fprint(rw, "the first half")
			rw.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})
		r := w.get(w.client(), "/v1/jobs")
		require.NoError(t, r.err)
		assert.Equal(t, "a", r.body)
	})
}

func TestAReplyOverTheLimitIsTooLarge(t *testing.T) {
	for _, announced := range []bool{false, true} {
		for size, want := range map[int]error{10_000: nil, 10_001: rpc.ErrTooLarge} {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, _ *http.Request) {
					if announced {
						rw.Header().Set("Content-Length", fmt.Sprint(size))
					}
					fmt.Fprint(rw, strings.Repeat("x", size))
				})
				c := w.client(func(c *httpapi.Config) { c.MaxReplyBytes = 10_000 })

				assert.ErrorIs(t, w.get(c, "/v1/jobs").err, want)
				assert.Len(t, w.seen(), 1)
				assert.Len(t, w.get(c, "/v1/snapshot").body, size, "a stream has no limit")
				assert.NoError(t, send(c, w.request(http.MethodHead, "/v1/jobs", nil)).err)
			})
		}
	}
}

func TestAnEventStreamOnASilentServerEndsOnceAnotherAnswers(t *testing.T) {
	for _, test := range []struct {
		path    string
		servers []string
		within  time.Duration
	}{
		{"/v1/event/stream", []string{"http://a:1", "http://b:1"}, keepAlive},
		{"/v1/event/stream", nil, keepAlive + timeout},
		{"/v1/snapshot", []string{"http://a:1", "http://b:1"}, keepAlive + timeout}, // it could not be resumed
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
				rw.(http.Flusher).Flush()
				<-r.Context().Done()
			})
			time.AfterFunc(30*time.Second, w.a.freeze)

			r := w.get(w.client(servers(test.servers...)), test.path)

			assert.Error(t, r.err)
			assertBetween(t, test.within-keepAlive/2, test.within+slack, r.took-30*time.Second) // silence counts from the last ping
		})
	}
}

func TestAStreamPassesThroughAndEndsWithItsServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.kill()
		w.b.handle(func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(10 * time.Second)
			for r.Context().Err() == nil {
				fmt.Fprint(rw, "{}")
				rw.(http.Flusher).Flush()
				select {
				case <-time.After(time.Minute):
				case <-r.Context().Done():
				}
			}
		})
		reply, err := w.client(servers("http://a:1", "http://b:1")).Do(w.request(http.MethodGet, "/v1/event/stream?index=10", nil))
		require.NoError(t, err)
		defer reply.Body.Close()
		w.a.restart() // the client returns there, and the stream stays

		_, err = io.ReadFull(reply.Body, make([]byte, 2*10))
		require.NoError(t, err)
		assert.Equal(t, "b", w.agentsAsked())

		w.b.freeze()
		start := time.Now()
		_, err = io.ReadAll(reply.Body)
		assert.Error(t, err)
		assert.LessOrEqual(t, time.Since(start), keepAlive+timeout)
	})
}

func TestAnUpgradePassesThroughBothWays(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(func(rw http.ResponseWriter, _ *http.Request) {
			conn, _, err := rw.(http.Hijacker).Hijack()
			require.NoError(t, err)
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		})
		req := w.request(http.MethodGet, "/v1/client/allocation/1/exec", nil)
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}

		reply, err := w.transport().RoundTrip(req)
		require.NoError(t, err)
		defer reply.Body.Close()
		time.Sleep(time.Hour)

		fmt.Fprint(reply.Body.(io.Writer), "echo")
		got := make([]byte, 4)
		_, err = io.ReadFull(reply.Body, got)
		require.NoError(t, err)
		assert.Equal(t, "echo", string(got))
	})
}

func TestTokensReachNoErrorLogOrHook(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var mu sync.Mutex
		var told bytes.Buffer
		tell := func(args ...any) {
			mu.Lock()
			defer mu.Unlock()
			fmt.Fprintln(&told, args...)
		}
		var logged bytes.Buffer
		transport := w.transport(func(c *httpapi.Config) {
			c.Logger = slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
			c.Hooks.Call = func(e client.CallEvent) { tell(e.Method, e.Err) }
			c.Hooks.Attempt = func(e client.AttemptEvent) { tell(e.Method, e.Err) }
		})
		w.handleAll(func(rw http.ResponseWriter, r *http.Request) {
			failWith(500, fmt.Sprint("No cluster leader for ", r.Header, r.URL.RawQuery))(rw, r)
		})
		req := w.request(http.MethodGet, "/v1/acl/info/made-up-1?token=made-up-2", nil)
		req.Header = http.Header{"X-Nomad-Token": {"made-up-3"}, "X-Consul-Token": {"made-up-4"}, "Authorization": {"Bearer made-up-5"}}
		failure := func() {
			reply, err := transport.RoundTrip(req)
			if tell(err); err == nil {
				reply.Body.Close()
			}
		}

		failure()
		w.handleAll(func(rw http.ResponseWriter, r *http.Request) { // a reply that is not HTTP, and quotes the request
			conn, _, _ := http.NewResponseController(rw).Hijack()
			fmt.Fprint(conn, r.URL.RawQuery, "\r\n\r\n")
			conn.Close()
		})
		failure()
		w.a.kill()
		w.b.kill()
		w.c.kill()
		failure()
		req.Header.Set("X-Nomad-Token", "made-up-6\n")
		failure()

		require.NoError(t, transport.Close())
		assert.NotContains(t, told.String()+logged.String(), "made-up")
		for _, want := range []string{"GET /v1/acl/info ", "[redacted]", "X-Nomad-Token has a line break"} {
			assert.Contains(t, told.String(), want)
		}
	})
}
