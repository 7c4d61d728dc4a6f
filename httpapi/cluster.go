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
	waitLimits  map[endpoint]*waitLimit // learned from load balancers
	notRPCUntil map[endpoint]time.Time
}

func newCluster(t *Transport, key endpoint, endpoints []endpoint) *cluster {
	c := &cluster{
		transport: t, key: key, endpoints: map[route.Address]endpoint{},
		waitLimits: map[endpoint]*waitLimit{}, notRPCUntil: map[endpoint]time.Time{},
	}
	var addrs []route.Address
	for _, e := range endpoints {
		addrs, c.endpoints[e.Address] = append(addrs, e.Address), e
	}
	config := t.config
	c.engine = engine.New(engine.Config{
		Route: route.Config{
			Servers: addrs, PreferFirst: true, Dial: c.dial, Resolve: t.resolverFor(endpoints), Logger: config.Logger, Backoff: config.Backoff, Hooks: config.Hooks,
			Timeout: config.Timeout, DialTimeout: config.DialTimeout, LeaderCheck: config.LeaderCheck,
		},
		Grace: config.Grace, Slack: config.Slack, KeepAlive: config.KeepAlive, WaitsForLiveServer: true,
	})
	return c
}
