package httpconn

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/punctual/punctual/internal/socket"
)

// Conn is one connection. An [http.Transport]'s own pool will not do: when a connection
// fails it sends a GET again by itself, with the whole wait, and it cannot reset a socket.
type Conn struct {
	client      client
	socket      *watchedSocket
	secure      *tls.Conn            // nil if there is no TLS, or it is spoken through a proxy
	tls         *tls.ConnectionState // of secure
	multiplexed bool                 // it speaks HTTP/2

	// The server's mutex guards these.
	role      role
	trips     int  // that have it
	retired   bool // it takes no more
	idleSince time.Time
}

// client speaks HTTP on a connection. Its first methods are those of an [http.ClientConn].
type client interface {
	Reserve() error
	Release()
	Available() int
	Err() error
	Close() error
	// send does not block. It has the trip receive its reply, and then end.
	send(t *Trip, req *http.Request)
}

// standard is package http's client. It serves for HTTP/2, for proxies and for websockets.
type standard struct{ *http.ClientConn }

func (s standard) send(t *Trip, req *http.Request) {
	// When it fails, package http leaves a child in the context. So that must not be a caller's, which may last as long as the program.
	ctx, cancel := context.WithCancel(context.WithoutCancel(req.Context()))
	t.cancel = cancel
	go func() {
		t.receive(s.RoundTrip(req.WithContext(ctx))) //nolint:bodyclose // the trip does
		t.end()
	}()
}

// Protocol says how to speak on a socket.
type Protocol struct {
	Target   string      // the host and port of the server
	TLS      *tls.Config // nil for none; it is changed
	Proxy    *url.URL    // that the socket leads to, or nil
	Upgrades bool        // it is for a websocket, which needs HTTP/1.1
	// Compress asks for gzip where a request says nothing of its encoding.
	Compress bool
	// CheckTunnel may refuse a proxy's answer to CONNECT.
	CheckTunnel func(*http.Response) error
	// NoteRead is told how many bytes each read of the socket gave.
	NoteRead func(n int)
}

// Speak takes raw over. When it returns, any tunnel is open, so that the next byte written belongs to a request.
func Speak(ctx context.Context, raw net.Conn, p Protocol) (*Conn, error) {
	c := &Conn{socket: &watchedSocket{closed: make(chan struct{}), Conn: raw, noteRead: p.NoteRead, opened: time.Now()}}
	if err := c.start(ctx, p); err != nil {
		c.socket.shut(false)
		return nil, err
	}
	c.multiplexed = c.client.Available() > 1
	return c, nil
}

func (c *Conn) start(ctx context.Context, p Protocol) error {
	scheme, wire := "http", net.Conn(c.socket)
	if p.TLS != nil {
		if scheme, p.TLS.NextProtos = "https", []string{"h2", "http/1.1"}; p.Upgrades {
			p.TLS.NextProtos = p.TLS.NextProtos[1:]
		}
	}
	if p.TLS != nil && p.Proxy == nil { // through a proxy, package http makes the handshake
		c.secure = tls.Client(wire, p.TLS)
		if err := c.secure.HandshakeContext(ctx); err != nil {
			return err
		}
		wire, c.tls = c.secure, new(c.secure.ConnectionState())
		c.socket.mayRefuse.Store(true)
	}
	if p.Proxy == nil && !p.Upgrades && (c.tls == nil || c.tls.NegotiatedProtocol != "h2") {
		c.client = newHTTP1(wire, c.socket, p.Compress)
		return nil
	}
	conn, err := p.transport(wire).NewClientConn(ctx, scheme, p.Target)
	c.client = standard{conn}
	return err
}

// transport makes an HTTP connection of wire. It never dials.
func (p Protocol) transport(wire net.Conn) *http.Transport {
	useWire := func(context.Context, string, string) (net.Conn, error) { return wire, nil }
	t := &http.Transport{
		DialContext: useWire, DialTLSContext: useWire, Protocols: new(http.Protocols), DisableCompression: !p.Compress, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	t.Protocols.SetHTTP1(true)
	if p.TLS != nil && !p.Upgrades {
		t.Protocols.SetHTTP2(true)
		// The link's pings use another connection, and say nothing of this one. These wait for longer, so that a silence is the link's to judge.
		t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 20 * time.Second}
	}
	if p.Proxy != nil {
		t.Proxy, t.DialTLSContext, t.TLSClientConfig = http.ProxyURL(p.Proxy), nil, p.TLS
		t.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
			return p.CheckTunnel(reply)
		}
	}
	return t
}

// IsOpen reports false once either end has closed the connection.
func (c *Conn) IsOpen() bool { return c.client.Err() == nil }

// whyFailed prefers an alert that the server sent to err, which may only be what came of it.
func (c *Conn) whyFailed(err error) error {
	if err == nil || c.secure == nil || c.IsOpen() {
		return err
	}
	c.socket.shut(false) // so the read gives only the error that TLS has kept
	if _, kept := c.secure.Read(make([]byte, 1)); socket.IsAlert(kept) {
		return kept
	}
	return err
}

func (c *Conn) close(reset bool) {
	c.socket.shut(reset) // first, since TLS would block to send its closing alert
	c.client.Close()
}

// neverProcessed reports whether an error of HTTP/2 shows that the server has not acted on a request, and will not.
// Package http exports none of these errors.
func neverProcessed(err error) bool {
	const refusedStream = 7
	if stream, ok := errors.AsType[streamError](err); ok {
		return stream.Code == refusedStream
	}
	switch err.Error() {
	case "http2: Transport received Server's graceful shutdown GOAWAY", // it lies above the last stream that the server took
		"http2: client conn not usable":
		return true
	}
	return false
}

// streamError is filled in by package http's own, which converts to any struct with these fields.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (streamError) Error() string { return "stream error" }
