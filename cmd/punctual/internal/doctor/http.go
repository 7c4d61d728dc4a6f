package doctor

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/socket"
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
