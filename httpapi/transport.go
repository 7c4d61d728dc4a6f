package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/punctual/punctual/internal/budget"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// maxUnusedClusters bounds the hosts outside Servers to which connections are kept.
const maxUnusedClusters = 64

// Transport is an [http.RoundTripper] for Nomad's and Consul's HTTP APIs. It is safe for
// concurrent use, and meant to be shared.
type Transport struct {
	config  *Config
	servers []endpoint
	env     environment
	outer   *http.Transport // see Client

	warnOfTurns    func()
	lastHost       atomic.Pointer[spelling]
	arrivals       atomic.Uint64 // counts the polls that may share
	parked, shared atomic.Int64  // see [census.Count]
	holdings       holdings
	identities     map[route.Address]*identity

	mu       sync.Mutex
	clusters map[clusterKey]*cluster
	releases uint64
	counts   map[string]*httpconn.Server // by address
	closed   bool
}

// New checks the configuration. It neither dials nor looks up names: the first request does.
func New(config Config) (*Transport, error) {
	servers, err := parseServers(&config)
	if err := errors.Join(err, config.complete()); err != nil {
		return nil, err
	}
	t := &Transport{config: &config, servers: servers, clusters: map[clusterKey]*cluster{}, identities: newIdentities(servers)}
	t.holdings.locks, t.counts = map[lockChange]holding{}, map[string]*httpconn.Server{}
	t.warnOfTurns = sync.OnceFunc(func() {
		config.Logger.Warn("there are more polls than a server has room for, so some take turns and see changes later; raise its limits.http_max_conns_per_client",
			"max_conns", config.MaxConns)
	})
	if t.env, err = readEnvironment(servers, config.TLS == nil); err != nil {
		return nil, err
	}
	if t.outer, err = t.newOuter(); err != nil {
		return nil, err
	}
	return t, nil
}

// RoundTrip never changes req. An answer that is not retried is returned as it came, and so is the
// last one when time is up. If there is none, the error is an [*rpc.Error].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c, err := t.prepare(req)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, &rpc.Error{Method: req.Method, Outcome: rpc.NotApplied, Cause: err}
	}
	return c.do()
}

func (t *Transport) prepare(req *http.Request) (*call, error) {
	if req.URL == nil {
		return nil, errors.New("the request has no URL")
	}
	if first := req.Response; first != nil && first.Request != nil && !t.sameCluster(first.Request.URL, req.URL) {
		return nil, errors.New("a redirect leads to another host, which would get the token")
	}
	named, path, listed, err := t.locate(req.URL)
	if err != nil {
		return nil, fmt.Errorf("the request's URL: %w", err)
	}
	c := &call{transport: t, request: describe(req, path), account: budget.AccountOf(req.Context())}
	if err := c.request.checkHeader(); err != nil {
		return nil, err
	}
	if c.body, err = readBody(req); err != nil {
		return nil, err
	}
	c.request.describeTransaction(c.body)
	c.request.Holder = c.request.Holder || t.holdings.mayInclude(c.request.reads)
	if c.shareID = c.request.shareID(c.body); c.shareID != "" {
		c.arrival = t.arrivals.Add(1)
	}
	key, err := t.keyFor(named, listed, c.request)
	if err != nil {
		return nil, err
	}
	c.cluster, err = t.acquire(key)
	return c, err
}

// acquire returns a cluster, which is kept open until it is released.
func (t *Transport) acquire(key clusterKey) (*cluster, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, rpc.ErrClosed
	}
	c := t.clusters[key]
	if c == nil {
		c = newCluster(t, key)
		t.clusters[key] = c
	}
	c.users++
	return c, nil
}

// release closes the cluster that has been unused for longest, if there are too many.
func (t *Transport) release(c *cluster) {
	t.mu.Lock()
	t.releases++
	c.users, c.releasedAs = c.users-1, t.releases
	var surplus *cluster
	if c.users == 0 && len(t.clusters) > maxUnusedClusters {
		surplus = t.takeSurplusLocked()
	}
	t.mu.Unlock()
	if surplus != nil {
		surplus.engine.Router.Close()
	}
}

func (t *Transport) takeSurplusLocked() (oldest *cluster) {
	unused := 0
	for _, c := range t.clusters {
		if c.users > 0 || c.key.listed {
			continue
		}
		if unused++; oldest == nil || c.releasedAs < oldest.releasedAs {
			oldest = c
		}
	}
	if unused <= maxUnusedClusters {
		return nil
	}
	delete(t.clusters, oldest.key)
	return oldest
}

// newPool gives all links to one address the same count of its connections.
func (t *Transport) newPool(l *link) *httpconn.Pool {
	t.mu.Lock()
	defer t.mu.Unlock()
	server := t.counts[l.addr]
	if server == nil {
		maps.DeleteFunc(t.counts, func(_ string, s *httpconn.Server) bool { return s.Unused() })
		server = httpconn.NewServer(httpconn.Config{MaxConns: t.config.MaxConns, Warn: t.warnOfTurns})
		t.counts[l.addr] = server
	}
	return server.NewPool(l)
}

// Close ends all requests and streams, and returns when the transport's own goroutines have
// ended. Requests fail with [rpc.ErrClosed]. It may be called more than once.
func (t *Transport) Close() error {
	t.mu.Lock()
	t.closed = true
	clusters := slices.Collect(maps.Values(t.clusters))
	t.mu.Unlock()
	for _, c := range clusters {
		c.engine.Router.Close()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, server := range t.counts {
		server.Close()
	}
	t.outer.CloseIdleConnections()
	return nil
}
