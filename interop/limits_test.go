package interop_test

import (
	"context"
	"net"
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
		c := startCluster(t, localcluster.Config{Product: product})
		pollAll := func(name string, s store) (failed int, latest time.Duration) {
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
			t.Logf("%s: %d of %d pollers had errors, and the last was %s late", name, failed, polls, seconds(latest))
			return failed, latest
		}

		var dials atomic.Int64
		transport := newTransport(t, httpapi.Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, addr)
		}})
		failed, latest := pollAll("httpapi", c.store(t, c.URLs()[0], transport.Client()))
		transport.Close() // the control needs its connections
		t.Logf("httpapi dialled %d times", dials.Load())
		assert.Zero(t, failed)
		assert.LessOrEqual(t, latest, within(2*time.Second))
		assert.Less(t, dials.Load(), int64(polls+surplus*30), "a refused poll pauses")

		failed, _ = pollAll("plain", c.store(t, c.URLs()[0], plain))
		assert.Positive(t, failed, "the control met no limit")
	})
}
