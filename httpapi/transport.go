package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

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

	holdings   holdings
	identities map[route.Address]*identity

	mu       sync.Mutex
	clusters map[clusterKey]*cluster
	closed   bool
}

// New checks the configuration. It neither dials nor looks up names: the first request does.
func New(config Config) (*Transport, error) {
	servers, err := parseServers(config.Servers)
	if err := errors.Join(err, config.complete()); err != nil {
		return nil, err
	}
	t := &Transport{config: &config, servers: servers, clusters: map[clusterKey]*cluster{}, identities: newIdentities(servers)}
	t.holdings.locks = map[lockChange]holding{}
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
	c := &call{transport: t, request: describe(req, path)}
	if err := c.request.checkHeader(); err != nil {
		return nil, err
	}
	if c.body, err = readBody(req); err != nil {
		return nil, err
	}
	c.request.describeTransaction(c.body)
	c.request.Holder = c.request.Holder || t.holdings.mayInclude(c.request.reads)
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

func (t *Transport) release(c *cluster) {
	t.mu.Lock()
	c.users--
	surplus := c.users == 0 && !c.key.listed && len(t.clusters) > maxUnusedClusters
	if surplus {
		delete(t.clusters, c.key)
	}
	t.mu.Unlock()
	if surplus {
		c.engine.Router.Close()
	}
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
	t.outer.CloseIdleConnections()
	return nil
}
