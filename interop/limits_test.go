package interop_test

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// Each poll takes a connection, and a server allows one address only so many. The polls left over must still be answered.
func TestMorePollsThanConnections(t *testing.T) {
	t.Parallel()
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		const surplus, wait = 20, 8 * time.Second
		polls := map[localcluster.Product]int{localcluster.Nomad: 100, localcluster.Consul: 200}[product] + surplus
		pollAll := func(t *testing.T, httpClient *http.Client) (failed int, latest time.Duration) {
			t.Parallel()
			c := startCluster(t, localcluster.Config{Product: product}) // of its own, since the limit is shared
			s := c.store(t, c.URLs()[0], httpClient)
			index, p := idleIndex(t, s), newPollers(t)
			var all []*outcome
			deadline := time.Now().Add(wait)
			for range polls {
				all = append(all, p.idle(s, index, wait))
			}
			p.finish(deadline.Add(2 * wait))
			for _, o := range all {
				assert.GreaterOrEqual(t, o.after(deadline), time.Duration(0), "a poll is early")
				failed, latest = failed+min(len(o.errors), 1), max(latest, o.after(deadline))
			}
			t.Logf("%d of %d pollers had errors, and the last was %s late", failed, polls, seconds(latest))
			return failed, latest
		}

		t.Run("plain", func(t *testing.T) {
			failed, _ := pollAll(t, plain)
			assert.Positive(t, failed, "the control met no limit")
		})
		t.Run("httpapi", func(t *testing.T) {
			var dials atomic.Int64
			transport := newTransport(t, httpapi.Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
				dials.Add(1)
				return new(net.Dialer).DialContext(ctx, network, addr)
			}})
			failed, latest := pollAll(t, transport.Client())
			t.Logf("%d dials", dials.Load())
			assert.Zero(t, failed)
			assert.LessOrEqual(t, latest, within(2*time.Second))
			assert.Less(t, dials.Load(), int64(polls+surplus*40), "a refused poll pauses")
		})
	})
}
