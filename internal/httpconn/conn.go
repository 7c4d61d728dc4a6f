package httpconn

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Conn is one connection. An [http.Transport]'s own pool will not do: when a connection
// fails it sends a GET again by itself, with the whole wait, and it cannot reset a socket.
type Conn struct {
	client      *http.ClientConn
	socket      *watchedSocket
	tls         *tls.ConnectionState // nil if net/http knows of it, or there is none
	multiplexed bool                 // it speaks HTTP/2

	// The server's mutex guards these.
	role      role
	trips     int  // that have it
	retired   bool // it takes no more
	idleSince time.Time
}

// Protocol says how to speak on a socket.
type Protocol struct {
	Target    string      // the host and port of the server
	TLS       *tls.Config // nil for none; it is changed
	Proxy     *url.URL    // that the socket leads to, or nil
	OnlyHTTP1 bool
	// Compress asks for gzip where a request says nothing of its encoding.
	Compress bool
	// CheckTunnel may refuse a proxy's answer to CONNECT.
	CheckTunnel func(*http.Response) error
	// NoteRead is told how many bytes each read of the socket gave.
	NoteRead func(n int)
}

// Speak takes raw over. When it returns, any tunnel is open, so that the next byte written belongs to a request.
func Speak(ctx context.Context, raw net.Conn, p Protocol) (c *Conn, err error) {
	c = &Conn{socket: &watchedSocket{Conn: raw, noteRead: p.NoteRead, opened: time.Now()}}
	scheme := "http"
	if p.TLS != nil {
		if scheme, p.TLS.NextProtos = "https", []string{"h2", "http/1.1"}; p.OnlyHTTP1 {
			p.TLS.NextProtos = p.TLS.NextProtos[1:]
		}
	}
	wire, err := c.handshake(ctx, p)
	if err == nil {
		c.client, err = p.transport(wire).NewClientConn(ctx, scheme, p.Target)
	}
	if err != nil {
		c.socket.shut(false)
		return nil, err
	}
	c.multiplexed = c.client.Available() > 1
	return c, nil
}

// handshake returns what net/http is to speak on. Through a proxy, net/http makes the handshake itself.
func (c *Conn) handshake(ctx context.Context, p Protocol) (net.Conn, error) {
	if p.TLS == nil || p.Proxy != nil {
		return &solicited{Conn: c.socket}, nil
	}
	secure := tls.Client(c.socket, p.TLS)
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	if state := secure.ConnectionState(); state.NegotiatedProtocol != "h2" {
		c.tls = &state
		return &solicited{Conn: secure}, nil
	}
	return secure, nil
}

// transport makes an HTTP connection of wire. It never dials.
func (p Protocol) transport(wire net.Conn) *http.Transport {
	useWire := func(context.Context, string, string) (net.Conn, error) { return wire, nil }
	t := &http.Transport{
		DialContext: useWire, DialTLSContext: useWire, Protocols: new(http.Protocols), DisableCompression: !p.Compress, MaxResponseHeaderBytes: 1 << 20,
		ReadBufferSize: 2 << 10, WriteBufferSize: 1 << 10, // each parked poll holds both; they need only fit the headers
	}
	t.Protocols.SetHTTP1(true)
	if _, isHTTP1 := wire.(*solicited); p.TLS != nil && !p.OnlyHTTP1 && (!isHTTP1 || p.Proxy != nil) {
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
