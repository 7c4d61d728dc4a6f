package interop_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// forEachMode runs test for both of HAProxy's modes. Without -full, each has one of the products.
func forEachMode(t *testing.T, servers int, test func(*testing.T, *cluster, haproxy)) {
	t.Parallel()
	binary(t, "haproxy")
	for _, product := range []localcluster.Product{localcluster.Nomad, localcluster.Consul} {
		for mode, tcp := range map[string]bool{"http": false, "tcp": true} {
			if *full || tcp == (product == localcluster.Consul) {
				t.Run(fmt.Sprintf("%s in mode %s", product, mode), func(t *testing.T) {
					t.Parallel()
					c := startCluster(t, localcluster.Config{Product: product, Servers: servers})
					followers, leader := c.byRole(t)
					test(t, c, haproxy{backEnds: append(followers, leader), tcp: tcp})
				})
			}
		}
	}
}

func TestBalancerWithAKilledBackEnd(t *testing.T) {
	forEachMode(t, 3, func(t *testing.T, c *cluster, balancer haproxy) {
		address := balancer.start(t)
		control, client := c.store(t, address, plain), c.store(t, address, c.httpapi(t, httpapi.Config{}))
		index, p := idleIndex(t, client), newPollers(t)

		start := time.Now()
		poll, controlPoll := p.idle(client, index, pollWait), p.idle(control, index, pollWait)
		watcher := p.watch(client)
		time.Sleep(faultAt)
		balancer.backEnds[0].Kill()
		written := c.write(t, "new")
		p.finish(start.Add(2 * pollWait))

		t.Logf("plain: poll %s, errors %q; httpapi: poll %s, write seen after %s",
			seconds(controlPoll.after(start)), controlPoll.errors, seconds(poll.after(start)), seconds(watcher.after(written)))
		assertPunctual(t, poll, start.Add(pollWait), lateBy)
		assert.Empty(t, watcher.errors)
		assert.LessOrEqual(t, watcher.after(written), within(seenWithin))
		assert.Greater(t, controlPoll.after(start), pollWait+within(lateBy), "the fault did not delay the control")
	})
}

func TestBalancerThatCutsPollsShort(t *testing.T) {
	forEachMode(t, 1, func(t *testing.T, c *cluster, balancer haproxy) {
		const wait = 20 * time.Second
		balancer.timeout = 3 * time.Second
		address := balancer.start(t)
		var cuts atomic.Int64
		hooks := client.Hooks{Attempt: func(e client.AttemptEvent) {
			if e.Err != nil {
				cuts.Add(1)
			}
		}}
		control, client := c.store(t, address, plain), c.store(t, address, c.httpapi(t, httpapi.Config{Hooks: hooks}))
		index, p := idleIndex(t, client), newPollers(t)

		start := time.Now()
		poll, controlPoll := p.idle(client, index, wait), p.idle(control, index, wait)
		p.finish(start.Add(wait + within(time.Second)))

		t.Logf("plain: poll %s, %d errors; httpapi: poll %s, %d attempts cut",
			seconds(controlPoll.after(start)), len(controlPoll.errors), seconds(poll.after(start)), cuts.Load())
		assertPunctual(t, poll, start.Add(wait), lateBy)
		assert.LessOrEqual(t, cuts.Load(), int64(4), "after two cuts it should ask for less; if it did not, there would be six")
		assert.NotEmpty(t, controlPoll.errors)
		assert.Zero(t, controlPoll.ended)
	})
}

// The back end stays frozen and in use, so a poll that is sent again may land on it again.
func TestBalancerWithAFrozenBackEnd(t *testing.T) {
	forEachMode(t, 3, func(t *testing.T, c *cluster, balancer haproxy) {
		const watchers, maxWait = 12, 2 * time.Second
		balancer.inTurn = true
		p := newPollers(t)
		watchAll := func(s store) (all []*outcome) {
			for range watchers {
				all = append(all, p.watch(s))
			}
			return all
		}
		c.write(t, "old")
		control := watchAll(c.store(t, balancer.start(t), plain))
		uncapped := watchAll(c.store(t, balancer.start(t), c.httpapi(t, httpapi.Config{})))
		capped := watchAll(c.store(t, balancer.start(t), c.httpapi(t, httpapi.Config{MaxWait: maxWait})))

		time.Sleep(3 * time.Second)
		require.NoError(t, balancer.backEnds[0].Freeze())
		written := c.write(t, "new")
		p.finish(written.Add(30 * time.Second))

		summarize := func(name string, all []*outcome) (blind int) {
			var slowest time.Duration
			var errs []error
			for _, o := range all {
				if errs = append(errs, o.errors...); o.ended.IsZero() {
					blind++
				} else {
					slowest = max(slowest, o.after(written))
				}
			}
			t.Logf("%s: %d of %d never saw the write, the others within %s; errors %q", name, blind, watchers, seconds(slowest), errs)
			return blind
		}
		assert.Positive(t, summarize("plain", control))
		summarize("httpapi", uncapped) // it depends on where the probes land
		assert.Zero(t, summarize("httpapi with MaxWait", capped))
	})
}
