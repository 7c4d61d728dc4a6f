package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/rpc"
)

// maxUnusedClusters bounds the hosts outside Servers to which connections are kept.
const maxUnusedClusters = 64

// Transport is an [http.RoundTripper] for Nomad's and Consul's HTTP APIs. It is safe for
// concurrent use, and meant to be shared.
type Transport struct {
	config  *Config
	servers []endpoint
	outer   *http.Transport // see Client

	mu       sync.Mutex
	clusters map[endpoint]*cluster // of one; under the zero endpoint, that of Servers
	closed   bool
}

// New checks the configuration. It neither dials nor looks up names: the first request does.
func New(config Config) (*Transport, error) {
	servers, err := parseServers(config.Servers)
	if err := errors.Join(err, config.complete()); err != nil {
		return nil, err
	}
	t := &Transport{config: &config, servers: servers, clusters: map[endpoint]*cluster{}}
	tlsConfig, err := t.outerTLS()
	if err != nil {
		return nil, err
	}
	t.outer = &http.Transport{DialContext: t.dialDirectly, TLSClientConfig: tlsConfig, Protocols: onlyHTTP1()}
	t.outer.RegisterProtocol("http", t)
	t.outer.RegisterProtocol("https", t)
	return t, nil
}

// Client returns a client for the HttpClient setting of nomad/api or consul/api. It follows
// no redirect to another host, since Go would pass Nomad's and Consul's tokens on.
//
// Its Transport is an [*http.Transport], as those packages require, which hands requests to t.
// Their websockets use that transport's dialer and TLS settings instead, and so are not retried.
func (t *Transport) Client() *http.Client {
	return &http.Client{Transport: t.outer, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		const mostRedirects = 10 // as in package http
		if len(via) >= mostRedirects || !t.sameCluster(via[0].URL, req.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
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
	if listed && !c.request.local {
		named = endpoint{}
	}
	c.cluster, err = t.acquire(named)
	return c, err
}

// locate returns the endpoint that u names, and the escaped path within its API.
func (t *Transport) locate(u *url.URL) (named endpoint, path string, listed bool, err error) {
	if named, err = endpointOf(u); err != nil {
		return named, "", false, err
	}
	path = cmp.Or(u.EscapedPath(), "/")
	if server, ok := t.listedAs(named); ok {
		if strings.HasPrefix(path, server.prefix+"/") {
			path = path[len(server.prefix):]
		}
		return server, path, true, nil
	}
	if at := strings.Index(path, "/v1/"); at > 0 {
		named.prefix, path = path[:at], path[at:]
	}
	return named, path, false, nil
}

// listedAs finds the entry of Servers for a host. A request for https never matches one without TLS.
func (t *Transport) listedAs(named endpoint) (endpoint, bool) {
	// Given unix://, nomad/api asks for http://127.0.0.1.
	meansSocket := named.Port == "80" && (named.Host == "localhost" || named.Host == "127.0.0.1")
	at := slices.IndexFunc(t.servers, func(e endpoint) bool {
		return (e.Address == named.Address || e.isSocket() && meansSocket) && (e.secure || !named.secure)
	})
	if at < 0 {
		return endpoint{}, false
	}
	return t.servers[at], true
}

func (t *Transport) sameCluster(from, to *url.URL) bool {
	a, errFrom := endpointOf(from)
	b, errTo := endpointOf(to)
	_, fromListed := t.listedAs(a)
	_, toListed := t.listedAs(b)
	return errFrom == nil && errTo == nil && (a == b || fromListed && toListed)
}

// acquire returns a cluster, which is kept open until it is released.
func (t *Transport) acquire(key endpoint) (*cluster, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, rpc.ErrClosed
	}
	c := t.clusters[key]
	if c == nil {
		endpoints := []endpoint{key}
		if key == (endpoint{}) {
			endpoints = t.servers
		}
		c = newCluster(t, key, endpoints)
		t.clusters[key] = c
	}
	c.users++
	return c, nil
}

func (t *Transport) release(c *cluster) {
	t.mu.Lock()
	c.users--
	surplus := c.users == 0 && c.key != (endpoint{}) && len(t.clusters) > maxUnusedClusters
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

// dialDirectly serves what goes past RoundTrip: the official clients' websockets.
func (t *Transport) dialDirectly(ctx context.Context, network, addr string) (net.Conn, error) {
	if named, err := endpointOf(&url.URL{Scheme: "http", Host: addr}); err == nil {
		if server, ok := t.listedAs(named); ok && server.isSocket() {
			network, addr = "unix", server.Host
		}
	}
	return t.config.Dial(ctx, network, addr)
}

// outerTLS is the configuration for those websockets. Of Config.TLS, only the client's certificate is read anew.
func (t *Transport) outerTLS() (*tls.Config, error) {
	if t.config.TLS == nil {
		return &tls.Config{MinVersion: tls.VersionTLS12}, nil
	}
	config, err := socket.LoadTLS(t.config.TLS)
	if err != nil {
		return nil, fmt.Errorf("httpapi.Config.TLS: %w", err)
	}
	config = config.Clone()
	config.GetClientCertificate = func(info *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		switch now, err := socket.LoadTLS(t.config.TLS); {
		case err != nil:
			return nil, err
		case now.GetClientCertificate != nil:
			return now.GetClientCertificate(info)
		case len(now.Certificates) > 0:
			return &now.Certificates[0], nil
		default:
			return new(tls.Certificate), nil
		}
	}
	return config, nil
}

// tlsConfig is that of a new connection. Without Config.TLS it follows the outer
// transport's, which nomad/api's ConfigureTLS changes.
func (t *Transport) tlsConfig() (*tls.Config, error) {
	if t.config.TLS != nil {
		return t.config.TLS()
	}
	return t.outer.TLSClientConfig, nil
}

func onlyHTTP1() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &protocols
}
