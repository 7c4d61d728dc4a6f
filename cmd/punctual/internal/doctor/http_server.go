package doctor

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/query"
)

// httpServer asks about the server itself with bare requests, and reads as a user's client does.
type httpServer struct {
	checkup   *checkup
	found     *probe
	transport *httpapi.Transport
}

func (c *checkup) openHTTP(_ context.Context, found *probe) (server, error) {
	transport, err := httpapi.New(httpapi.Config{
		Servers: []string{c.url("")}, Dial: c.dial, TLS: found.httpTLS(), Hooks: c.hooks(),
		Timeout: c.config.Timeout, DialTimeout: c.config.Timeout, MaxReplyBytes: maxReplyBytes,
	})
	if err != nil {
		return nil, err
	}
	transport.Client().Transport.(*http.Transport).Proxy = nil // every step is about the address that was given
	return &httpServer{c, found, transport}, nil
}

func (s *httpServer) leader(ctx context.Context) (leader string, took time.Duration, err error) {
	a, err := s.checkup.get(ctx, s.found.httpTLS(), "/v1/status/leader?stale")
	if err == nil {
		err = a.decode(&leader)
	}
	return leader, a.took, err
}

// list calls RoundTrip itself, so that no redirect is followed.
func (s *httpServer) list(ctx context.Context, options query.Options) (names []string, index uint64, err error) {
	p, params := s.found.product, url.Values{}
	if p.region != "" {
		params.Set(p.regionParam, p.region)
	}
	if options.MinQueryIndex > 0 {
		params.Set("index", strconv.FormatUint(options.MinQueryIndex, 10))
		params.Set("wait", options.MaxQueryTime.String())
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.checkup.url(p.listPath+"?"+params.Encode()), nil)
	if err != nil {
		return nil, 0, err
	}
	if p.token != "" {
		req.Header.Set("X-"+p.spec.Name+"-Token", p.token)
	}
	reply, err := s.transport.RoundTrip(req)
	if err != nil {
		return nil, 0, err
	}
	defer reply.Body.Close()
	var items []struct{ Name, ServiceName string }
	a, err := readAnswer(reply)
	if err := cmp.Or(err, a.decode(&items)); err != nil {
		return nil, 0, err
	}
	for _, item := range items {
		names = append(names, cmp.Or(item.ServiceName, item.Name))
	}
	index, _ = strconv.ParseUint(a.header.Get("X-"+p.spec.Name+"-Index"), 10, 64) // 0 if there is none
	return names, index, nil
}

// getList makes a bare request for a list of texts.
func (s *httpServer) getList(ctx context.Context, path string) (texts []string, err error) {
	a, err := s.checkup.get(ctx, s.found.httpTLS(), path)
	if err := cmp.Or(err, a.decode(&texts)); err != nil {
		return nil, err
	}
	return texts[:min(len(texts), route.MaxServers)], nil
}

func (s *httpServer) regions(ctx context.Context) []string {
	names, _ := s.getList(ctx, s.found.product.regionsPath) // they only improve a message
	return names
}

const peersPath = "/v1/status/peers?stale"

func (s *httpServer) peers(ctx context.Context) ([]string, error) { return s.getList(ctx, peersPath) }

// region does not ask /v1/agent/self, which needs a token.
func (s *httpServer) region(ctx context.Context, peers []string) string {
	names := s.regions(ctx)
	if len(names) == 1 {
		return names[0]
	}
	for _, name := range names {
		theirs, err := s.getList(ctx, peersPath+"&"+s.found.product.regionParam+"="+url.QueryEscape(name))
		if err == nil && route.SameElements(theirs, peers) {
			return name
		}
	}
	return ""
}

func (s *httpServer) close() { s.transport.Close() }
