package proxy_test

import (
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShutdownLetsAWriteFinishAndEndsAllElseAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/v1/jobs":
				blocking(w, r)
			case "/v1/agent/monitor":
				ticking(w, r)
			case "/v1/client/allocation/id/exec":
				echoing(w, r)
			default:
				if sleep(r, 10*time.Second) {
					_, _ = io.WriteString(w, "true")
				}
			}
		})
		write, poll := w.put("/v1/kv/key"), w.send("GET /v1/jobs?index=7", "")
		streams := []*http.Response{w.send("GET /v1/agent/monitor", "").header(), w.put("/v1/agent/monitor").header()}
		websocket := w.send("GET /v1/client/allocation/id/exec", "", upgrade...)
		websocket.header()
		require.Len(t, w.seen(), 5)
		start := time.Now()

		w.stop()

		reply, body := poll.reply()
		assert.Equal(t, http.StatusInternalServerError, reply.StatusCode, "an early answer must not look like \"unchanged\"")
		assert.Equal(t, "punctual proxy: shutting down\n", body)
		for _, stream := range streams {
			_, err := io.ReadAll(stream.Body)
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		}
		_, err := websocket.reader.ReadByte()
		assert.ErrorIs(t, err, io.EOF)
		_, err = w.front.Dial(t.Context(), "", "")
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.Zero(t, time.Since(start))

		reply, body = write.reply()
		assert.Equal(t, http.StatusOK, reply.StatusCode)
		assert.Equal(t, "true", body)
		assert.NoError(t, <-w.finished)
		assert.WithinRange(t, time.Now(), start.Add(10*time.Second), start.Add(11*time.Second))
		assert.NotContains(t, w.logged(), "WARN")
	})
}

func TestShutdownDoesNotWaitForAClientThatStoppedReading(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(ticking)
		w.send("GET /v1/agent/monitor", "").header()
		time.Sleep(2 * time.Minute)
		w.handle(echoing)
		websocket := w.send("GET /v1/client/allocation/id/exec", "", upgrade...)
		websocket.header()
		_, _ = io.WriteString(websocket, "never read")
		synctest.Wait()
		start := time.Now()

		w.stop()

		assert.NoError(t, <-w.finished)
		assert.Less(t, time.Since(start), 2*time.Second)
	})
}

func TestShutdownGivesUpOnAWriteThatHangs(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		write := w.put("/v1/kv/key")
		w.send("PUT /v1/kv/key", "half", "Content-Length: 8")
		require.Len(t, w.seen(), 1)
		start := time.Now()

		w.stop()

		reply, _ := write.reply()
		assert.Equal(t, 20*time.Second, time.Since(start))
		assert.Equal(t, http.StatusInternalServerError, reply.StatusCode)
		assert.Equal(t, "unknown", reply.Header.Get("X-Punctual-Outcome"))
		assert.ErrorContains(t, <-w.finished, "may have been applied")
		assert.Equal(t, 21*time.Second, time.Since(start))
	})
}

func TestServeFailsWithItsListener(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.front.Close()
		assert.ErrorIs(t, <-w.finished, net.ErrClosed)
	})
}
