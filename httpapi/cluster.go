package httpapi

import (
	"sync"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/route"
)

// cluster is the servers that may answer a request: those of Config.Servers, or one host.
type cluster struct {
	transport *Transport
	key       endpoint
	endpoints map[route.Address]endpoint
	engine    *engine.Engine
	users     int // guarded by the transport's mutex

	mu          sync.Mutex
	waitLimits  map[endpoint]time.Duration // learned from load balancers
	notRPCUntil map[endpoint]time.Time
}

func newCluster(t *Transport, key endpoint, endpoints []endpoint) *cluster {
	c := &cluster{
		transport: t, key: key, endpoints: map[route.Address]endpoint{},
		waitLimits: map[endpoint]time.Duration{}, notRPCUntil: map[endpoint]time.Time{},
	}
	var addrs []route.Address
	for _, e := range endpoints {
		addrs, c.endpoints[e.Address] = append(addrs, e.Address), e
	}
	config := t.config
	c.engine = engine.New(engine.Config{
		Route: route.Config{
			Servers: addrs, PreferFirst: true, Dial: c.dial, Resolve: config.Resolve, Logger: config.Logger, Backoff: config.Backoff,
			Timeout: config.Timeout, DialTimeout: config.DialTimeout, LeaderCheck: config.LeaderCheck,
		},
		Hooks: engine.NewHooks(config.Logger, config.Hooks),
		Grace: config.Grace, Slack: config.Slack, KeepAlive: config.KeepAlive, WaitsForLiveServer: true,
	})
	return c
}

// longestWait is the most that one attempt may ask of e, or 0 for no limit.
func (c *cluster) longestWait(e endpoint) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	learned, configured := c.waitLimits[e], c.transport.config.MaxWait
	if learned == 0 || configured == 0 {
		return max(learned, configured)
	}
	return min(learned, configured)
}

// cut is a poll that ended without an answer from a server.
type cut struct {
	age   time.Duration
	ended time.Time
}

// noteCut reports whether a poll lasted long enough to have met a load balancer's timeout. Two such
// in a row at the same age set a limit on waits. They must not overlap: one crash also cuts polls that began together.
func (l *link) noteCut(start time.Time) bool {
	now := cut{time.Since(start), time.Now()}
	if now.age < shortestMaxWait {
		return false
	}
	l.mu.Lock()
	last := l.lastCut
	overlaps := start.Before(last.ended)
	if !overlaps {
		l.lastCut = now
	}
	l.mu.Unlock()

	if !overlaps && (now.age-last.age).Abs() <= now.age/10 {
		c := l.cluster
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waitLimits[l.endpoint] = min(now.age, last.age) * 4 / 5 // leaves room for the server's jitter
	}
	return true
}
