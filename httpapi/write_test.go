package httpapi_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestAWriteIsSentAgainOnlyWithProof(t *testing.T) {
	for name, row := range map[string]struct {
		first  http.HandlerFunc
		status int // 0 for an error
		sent   int
	}{
		"no leader":            {failWith(500, "rpc error: No cluster leader"), 200, 2},
		"it could not forward": {failWith(500, "rpc error getting client: failed to get conn: refused"), 200, 2},
		"too many connections": {failWith(429, "Your IP is issuing too many concurrent connections, please rate limit your calls"), 200, 2},
		"the leader died":      {failWith(500, "rpc error: EOF"), 500, 1},
		"leadership was lost":  {failWith(500, "leadership lost while committing log"), 500, 1},
		"a load balancer":      {failWith(502, "<html>"), 502, 1},
		"a hang-up":            {hangUp, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, r *http.Request) { w.a.handle(nil); row.first(rw, r) })

				r := w.put(w.client(), "/v1/kv/k?index=10", "value")

				assert.Equal(t, row.status, r.status)
				if row.status == 0 {
					assert.ErrorIs(t, r.err, rpc.ErrUnavailable)
					assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(r.err))
				}
				require.Len(t, w.seen(), row.sent)
				for _, sent := range w.seen() {
					assert.Equal(t, "value /v1/kv/k?index=10", sent.body+" "+sent.RequestURI)
				}
			})
		})
	}
}

func TestAnEarlierRefusalDoesNotStandForAWriteInDoubt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
			w.a.handle(hangUp)
			failWith(500, "No cluster leader")(rw, r)
		})
		r := w.put(w.client(servers()), "/v1/kv/k", "value")
		assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(r.err))
		require.Error(t, r.err)
	})
}

func TestAWriteThatFindsNoServerIsNotApplied(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers())
		require.NoError(t, w.put(c, "/v1/kv/k", "1").err)
		w.a.kill()
		time.Sleep(time.Millisecond)

		r := w.put(c, "/v1/kv/k", "2")

		assert.ErrorIs(t, r.err, rpc.ErrUnavailable)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(r.err))
		assert.Equal(t, timeout, r.took)
	})
}

func TestAWriteIsNotSentToAnAgentThatMayBeFrozen(t *testing.T) {
	for silence, want := range map[time.Duration]rpc.Outcome{10 * time.Second: rpc.Applied, time.Second: rpc.Applied, time.Second / 2: rpc.Unknown} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client()
			w.get(c, "/v1/kv/k")
			time.Sleep(silence)
			w.a.freeze()

			r := w.put(c, "/v1/kv/k", "value")

			assert.Equal(t, want, rpc.OutcomeOf(r.err), "after %v", silence)
			assertBetween(t, keepAlive/2, keepAlive, r.took)
		})
	}
}

type lingerConn struct {
	net.Conn
	resets *atomic.Int32
}

func (c lingerConn) SetLinger(int) error { c.resets.Add(1); return nil }

func TestAWriteThatIsGivenUpResetsItsConnection(t *testing.T) {
	for method, want := range map[string]int32{http.MethodPut: 1, http.MethodGet: 0} {
		inWorld(t, func(t *testing.T, w *world) {
			var resets atomic.Int32
			c := w.client(func(c *httpapi.Config) {
				c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
					conn, err := w.dial(ctx, network, addr)
					return lingerConn{conn, &resets}, err
				}
			})
			w.a.handle(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()

			r := send(c, w.request(method, "/v1/kv/k", nil).WithContext(ctx))

			assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(r.err))
			time.Sleep(time.Millisecond)
			assert.Equal(t, want, resets.Load())
		})
	}
}

type closeCounter struct {
	io.Reader
	closes atomic.Int32
}

func (c *closeCounter) Close() error { c.closes.Add(1); return nil }

func TestABodyTooLargeToKeepIsSentOnceAndWhole(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		large := strings.Repeat("x", 9<<20)
		body := &closeCounter{Reader: strings.NewReader(large)}
		w.a.handle(failWith(500, "No cluster leader"))

		r := send(w.client(), w.request(http.MethodPut, "/v1/snapshot", body))

		assert.Equal(t, "No cluster leader", r.body)
		require.Len(t, w.seen(), 1)
		assert.Len(t, w.seen()[0].body, len(large))
		assert.EqualValues(t, 1, body.closes.Load())
	})
}

func TestTheCallersRequestIsNeverChanged(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.kill()
		req := w.request(http.MethodGet, minutePoll+"&stale", nil)
		req.Header.Set("X-Consul-Token", "made-up")
		before := req.Clone(req.Context())

		reply, err := w.transport().RoundTrip(req)

		require.NoError(t, err)
		defer reply.Body.Close()
		assert.Equal(t, before, req)
		assert.Same(t, req, reply.Request)
		sent := w.seen()[0]
		assert.Equal(t, sent.agent+":1 made-up", sent.Host+" "+sent.Header.Get("X-Consul-Token"))
	})
}
