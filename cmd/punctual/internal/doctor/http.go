package doctor

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// answer is a whole HTTP reply.
type answer struct {
	status int
	header http.Header
	body   []byte
	took   time.Duration
}

func readAnswer(reply *http.Response) (answer, error) {
	body, err := io.ReadAll(reply.Body)
	return answer{status: reply.StatusCode, header: reply.Header, body: body}, err
}

// decode gives a failure the class that it would have over RPC.
func (a answer) decode(into any) error {
	message := strings.TrimSpace(string(a.body))
	class := dialect.ClassifyEither(message).Class
	switch {
	case a.status == http.StatusOK && json.Unmarshal(a.body, into) == nil:
		return nil
	case a.status == http.StatusOK:
		return errors.New("the reply is not the JSON that the API sends")
	case a.status == http.StatusForbidden, a.status == http.StatusUnauthorized:
		class = rpc.ErrPermissionDenied
	case a.status == http.StatusTooManyRequests:
		class = rpc.ErrRateLimited
	case a.header.Get("Location") != "":
		message = "a redirect to " + a.header.Get("Location")
	}
	if message == "" || strings.HasPrefix(message, "<") { // a proxy's page
		message = http.StatusText(a.status)
	}
	return &rpc.ServerError{Message: fmt.Sprintf("%s (HTTP %d)", message, a.status), Class: class}
}

func (c *checkup) url(path string) string {
	if c.target.url == nil {
		return (&url.URL{Scheme: "http", Host: c.target.String()}).String() + path
	}
	return c.target.url.String() + path
}

// get makes one request with no token, on a connection of its own. An [http.Transport] would
// hide the alert with which a server refuses a certificate under TLS 1.3.
func (c *checkup) get(ctx context.Context, secure func() (*tls.Config, error), path string) (a answer, err error) {
	ctx, cancel := c.step(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url(path), nil)
	if err != nil {
		return a, err
	}
	err = c.converse(ctx, func(conn net.Conn) error {
		if secure != nil {
			config, err := socket.ClientTLS(secure, "TLS", c.target.Host)
			if err != nil {
				return err
			}
			wire := tls.Client(conn, config)
			if err := wire.Handshake(); err != nil {
				return err
			}
			conn = wire
		}
		start := time.Now()
		_ = req.Write(conn) // if this fails, the read tells why
		reader := bufio.NewReader(io.LimitReader(conn, maxReplyBytes))
		if _, err := reader.Peek(1); err != nil {
			return err
		}
		reply, err := http.ReadResponse(reader, req)
		if err != nil {
			return fmt.Errorf("%w: the answer is not HTTP", rpc.ErrMalformed)
		}
		a, err = readAnswer(reply)
		a.took = time.Since(start)
		return err
	})
	return a, err
}

// pingHTTP asks for a path that neither product has, so an agent answers by itself.
func (c *checkup) pingHTTP(ctx context.Context, secure func() (*tls.Config, error)) error {
	a, err := c.get(ctx, secure, "/v1/status/ping")
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS || secure == nil && a.status == http.StatusBadRequest {
		return rpc.ErrMalformed // 400 is how an HTTPS port answers plain HTTP
	}
	return err
}

// httpTLS is nil for plain HTTP.
func (p *probe) httpTLS() func() (*tls.Config, error) {
	if !p.secure {
		return nil
	}
	return p.product.http.tls
}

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
