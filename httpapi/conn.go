package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
)

// conn is one HTTP/1.1 connection. An [http.Transport]'s own pool will not do: when a connection
// fails it sends a GET again by itself, with the whole wait, and it cannot reset a socket.
type conn struct {
	*http.ClientConn
	socket    *watchedSocket
	timer     *time.Timer   // of the request that it carries
	changed   chan struct{} // wakes that request
	idleSince time.Time
}

func (c *conn) notify() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *conn) close(reset bool) {
	c.socket.shut(reset) // first, since TLS would block to send its closing alert
	c.Close()
}

// watchedSocket tells its link of every read, and counts writes, which shows whether a request was sent.
type watchedSocket struct {
	net.Conn
	monitor *liveness.Monitor

	mu           sync.Mutex
	readAt       time.Time
	written      int64
	closed       bool
	carriesWrite bool // that has had no reply
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.mu.Lock()
		s.readAt = time.Now()
		s.mu.Unlock()
		s.monitor.NoteRead()
		s.monitor.NoteData(n)
	}
	return n, err
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.written++
	}
	s.mu.Unlock()
	if closed {
		return 0, net.ErrClosed
	}
	return s.Conn.Write(p)
}

// Close is how net/http gives a request up. A write's unsent bytes must go with it (rule 10).
func (s *watchedSocket) Close() error {
	s.mu.Lock()
	reset := s.carriesWrite
	s.mu.Unlock()
	s.shut(reset)
	return nil
}

func (s *watchedSocket) setCarriesWrite(carries bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.carriesWrite = carries
}

func (s *watchedSocket) shut(reset bool) {
	s.mu.Lock()
	closed := s.closed
	s.closed = true
	s.mu.Unlock()
	if !closed {
		socket.Close(s.Conn, reset)
	}
}

func (s *watchedSocket) lastRead() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readAt
}

func (s *watchedSocket) writes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// dialError is a failure to connect, or one of TLS that will not pass.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// dialFailed ends the link only if it has no connection that may still work (rule 23).
func (l *link) dialFailed(ctx context.Context, err error) error {
	if ctx.Err() == nil && !l.hasOpenConn() {
		cause := err
		if route.IsPermanent(err) {
			cause = errors.New(err.Error()) // another server may do
		}
		l.LoseAfterWrites(cause)
	}
	return dialError{err}
}

func (l *link) openConn(ctx context.Context) (*conn, error) {
	config, network, addr := l.cluster.transport.config, "tcp", l.addr
	proxy, err := l.cluster.transport.proxyFor(l.endpoint)
	switch {
	case err != nil:
		return nil, l.dialFailed(ctx, route.Permanent(err))
	case proxy != nil:
		addr = proxyAddress(proxy)
	case l.endpoint.isSocket():
		network = "unix"
	}
	raw, err := socket.Connect(ctx, config.Dial, network, addr, config.DialTimeout)
	if err != nil {
		if proxy != nil {
			err = fmt.Errorf("the proxy %s: %w", addr, err)
		}
		return nil, l.dialFailed(ctx, err)
	}
	c := &conn{socket: &watchedSocket{Conn: raw, monitor: l.Monitor}, timer: time.NewTimer(0), changed: make(chan struct{}, 1)}
	if c.ClientConn, err = l.speakHTTP(ctx, c.socket, proxy); err != nil {
		c.socket.shut(false)
		if route.IsPermanent(err) {
			err = l.dialFailed(ctx, err)
		}
		return nil, err
	}
	return c, l.addConn(c)
}

func (l *link) speakHTTP(ctx context.Context, wire net.Conn, proxy *url.URL) (*http.ClientConn, error) {
	var config *tls.Config
	scheme, e := "http", l.endpoint
	if e.secure {
		var err error
		if config, err = l.cluster.transport.tlsConfig(e); err != nil {
			return nil, route.Permanent(err)
		}
		config.NextProtos = []string{"http/1.1"}
	}
	if proxy != nil {
		return speakThroughProxy(ctx, wire, proxy, e, config)
	}
	if e.secure {
		config.ServerName = cmp.Or(config.ServerName, e.tlsName())
		secure := tls.Client(wire, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, explain(ctx, err, e)
		}
		scheme, wire = "https", secure
	}
	return wrapper.NewClientConn(context.WithValue(ctx, wireKey{}, wire), scheme, "server:1")
}

type wireKey struct{}

// wrapper makes an HTTP connection of the one in the context. It never dials, and keeps no state.
var wrapper = &http.Transport{
	DialContext: wireOf, DialTLSContext: wireOf, Protocols: onlyHTTP1(), MaxResponseHeaderBytes: 1 << 20,
	ReadBufferSize: 2 << 10, WriteBufferSize: 1 << 10, // each parked poll holds both; they need only fit the headers
}

func wireOf(ctx context.Context, _, _ string) (net.Conn, error) {
	return ctx.Value(wireKey{}).(net.Conn), nil
}
