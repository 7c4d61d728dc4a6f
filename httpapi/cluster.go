package httpapi

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/route"
)

// clusterKey stands for the servers that may answer a request.
type clusterKey struct {
	named  endpoint // requests that need other TLS settings share no connection, so its trust counts too
	listed bool     // in Config.Servers, with this prefix
	reach  reach
}

// reach is how far from the host that it names a request may go.
type reach uint8

const (
	onlyNamed      reach = iota
	anyListed            // to any of Config.Servers that is of the same cluster
	anyWithoutACLs       // the same, unless Consul's ACLs are on
)

// cluster is the servers of one key.
type cluster struct {
	transport *Transport
	key       clusterKey
	endpoints map[route.Address]endpoint
	engine    *engine.Engine
	// The transport's mutex guards these two.
	users      int
	releasedAs uint64

	identity *identity // of the named host, or nil if no other can stand in for it
	lenders  lenders
	// failedDials counts them, so that a call can tell whether one was hidden from it.
	failedDials atomic.Uint32
	// shortOwnWait says that the last poll which named no wait came back sooner than the products' default.
	shortOwnWait atomic.Bool

	mu          sync.Mutex
	waitLimits  map[endpoint]*waitLimit // learned from load balancers
	notRPCUntil map[endpoint]time.Time
}

func newCluster(t *Transport, key clusterKey) *cluster {
	c := &cluster{
		transport: t, key: key, endpoints: map[route.Address]endpoint{}, lenders: lenders{polls: map[*request]struct{}{}},
		waitLimits: map[endpoint]*waitLimit{}, notRPCUntil: map[endpoint]time.Time{},
	}
	if key.listed {
		c.identity = t.identities[key.named.Address]
	}
	var addrs []route.Address
	endpoints := t.serversFor(key)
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
