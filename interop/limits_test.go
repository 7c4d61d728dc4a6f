package interop_test

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

// Idle polls use none of an agent's rpc_rate, so the checks that come with them must leave it to the machine's other programs.
func TestChecksLeaveARateLimitToNeighbours(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	const programs, reads = 4, 10
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul})
	for _, w := range allWays {
		t.Run(string(w), func(t *testing.T) {
			t.Parallel()
			agent, err := c.AddAgent(t.Context(), "limits { rpc_rate = 2, rpc_max_burst = 5 }")
			require.NoError(t, err)
			index, p := idleIndex(t, c.store(t, c.URLs()[0], plain)), newPollers(t)
			time.Sleep(4 * time.Second) // for the agent's own start to stop counting
			var polls []*outcome
			for range programs {
				r := c.route(t, w, agent.URL)
				polls = append(polls, p.idle(c.store(t, r.address, r.http), index, 5*time.Minute))
				time.Sleep(time.Second / programs) // so that their checks are spread out
			}
			time.Sleep(8 * time.Second) // for the checks to meet the limit

			neighbour := c.store(t, agent.URL, plain)
			var refusals []error
			for range reads {
				if _, err := neighbour.idle(t.Context(), 0, 0); err != nil {
					refusals = append(refusals, err)
				}
				time.Sleep(800 * time.Millisecond) // out of step with the checks
			}
			p.finish(time.Now())
			assert.LessOrEqual(t, len(refusals), 1, "%v", refusals)
			for _, poll := range polls {
				assert.Zero(t, *poll, "a poll did not stay parked")
			}
		})
	}
}
