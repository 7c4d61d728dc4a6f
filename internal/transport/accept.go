package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/rpc"
)

const (
	// handshakeTimeout bounds a client's opening bytes and TLS handshake.
	handshakeTimeout = 10 * time.Second
	// clientKeepAlive makes a server ping after 30 s of silence, as Nomad does, and hang up after 60.
	clientKeepAlive = time.Minute
)

// Acceptor sets up a server's connections.
type Acceptor struct {
	Spec *dialect.Spec
	// TLS is nil for plain TCP. Otherwise TLS is required.
	TLS func() (*tls.Config, error)
	// MaxStreams ends a connection whose client keeps more streams open.
	MaxStreams int
}

// callee is the state that only a server's end of a connection has.
type callee struct {
	maxStreams int
	unaccepted int                  // guarded by Conn.mu
	tls        *tls.ConnectionState // set once; nil on plain TCP
	ownClient  atomic.Bool          // its first ping was that of package client
}

// Accept reads a client's opening bytes. It closes raw on failure, or if ctx ends first.
func (a *Acceptor) Accept(ctx context.Context, raw net.Conn) (*Conn, error) {
	wire, err := a.handshake(ctx, raw, nil)
	if err != nil {
		return nil, err
	}
	c := newConn(a.Spec, raw, wire, liveness.Config{KeepAlive: clientKeepAlive})
	c.callee = &callee{maxStreams: a.MaxStreams}
	if secure, ok := wire.(*tls.Conn); ok {
		c.callee.tls, c.out.records = new(secure.ConnectionState()), secure.NetConn().(*gatheringConn)
	}
	c.Enter() // a server never closes a connection for being idle
	return c, c.start(wire, yamux.Server)
}

// TurnAway fails a client's dial with a GoAway, so that it does not take the server for one of another kind.
func (a *Acceptor) TurnAway(ctx context.Context, raw net.Conn) {
	if _, err := a.handshake(ctx, raw, frame{kind: kindGoAway}.append(nil)); err == nil {
		hangUp(raw)
	}
}

func (a *Acceptor) handshake(ctx context.Context, raw net.Conn, answer []byte) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { socket.Close(raw, false) })
	wire, err := a.greet(raw)
	if err == nil && answer != nil {
		if _, err = io.CopyN(io.Discard, wire, frameSize); err == nil { // the client's first ping
			_, err = wire.Write(answer)
		}
	}
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		hangUp(raw)
		return nil, err
	}
	return wire, nil
}

// TLS describes a server's end of the connection, or is nil on plain TCP.
func (c *Conn) TLS() *tls.ConnectionState { return c.callee.tls }

// hangUp closes a connection that has unread bytes. A plain close would reset it,
// and the reset could overtake a TLS alert that tells the client why.
func hangUp(raw net.Conn) {
	if tcp, ok := raw.(interface{ CloseWrite() error }); ok && tcp.CloseWrite() == nil {
		_ = raw.SetReadDeadline(time.Now().Add(250 * time.Millisecond))
		_, _ = io.CopyN(io.Discard, raw, inboxSize)
	}
	socket.Close(raw, false)
}

func (a *Acceptor) greet(wire net.Conn) (net.Conn, error) {
	if a.TLS != nil {
		if err := expectByte(wire, a.Spec.TLSByte, "TLS"); err != nil {
			return nil, err
		}
		config, err := socket.LoadTLS(a.TLS)
		if err != nil {
			return nil, fmt.Errorf("server.Config.TLS: %w", err)
		}
		wire = tls.Server(&gatheringConn{Conn: wire}, config)
	}
	return wire, expectByte(wire, a.Spec.ModeByte, a.Spec.Name+" RPC")
}

func expectByte(r io.Reader, want byte, meaning string) error {
	var got [1]byte
	if _, err := io.ReadFull(r, got[:]); err != nil {
		return err
	}
	if got[0] != want {
		return fmt.Errorf("the client opened with %#02x, not %#02x for %s", got[0], want, meaning)
	}
	return nil
}

// admit registers a stream that the client opens. The caller holds c.mu.
func (c *Conn) admit(id uint32) (*Stream, error) {
	switch {
	case c.streams[id] != nil:
		return nil, fmt.Errorf("%w: stream %d was opened twice", rpc.ErrMalformed, id)
	case len(c.streams) >= c.callee.maxStreams, c.callee.unaccepted >= acceptBacklog:
		return nil, fmt.Errorf("%w: the client opened too many streams", rpc.ErrTooLarge)
	}
	s := newStream(c, id)
	s.ctx, s.cancel = context.WithCancel(c.Context())
	c.streams[id] = s
	c.callee.unaccepted++
	return s, nil
}

// AcceptStream waits for the client's next stream. It fails when the connection has ended.
func (c *Conn) AcceptStream() (*Stream, error) {
	mux, err := c.session.AcceptStreamWithContext(c.Context())
	if err != nil {
		c.Lose(err)
		return nil, c.Err()
	}
	c.mu.Lock()
	c.callee.unaccepted--
	s := c.streams[mux.StreamID()]
	c.mu.Unlock()
	s.mux = mux
	c.out.send(frame{kind: kindWindow, flags: flagACK, stream: s.id}, nil)
	return s, nil
}

// GoAway asks the client to leave. yamux is not told, as it would reset the streams
// that are already on their way, and the client could not tell whether their writes applied.
func (c *Conn) GoAway() { c.out.send(frame{kind: kindGoAway}, nil) }

// Flushed reports whether all that was written has been handed to the socket.
func (c *Conn) Flushed() bool { return c.out.backlog.Load() == 0 }
