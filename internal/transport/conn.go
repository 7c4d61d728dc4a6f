package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// acceptBacklog is more than the opens that any yamux client leaves unacknowledged (256).
const acceptBacklog = 1024

// Conn is one connection, at either end.
type Conn struct {
	spec    *dialect.Spec
	raw     net.Conn // beneath TLS
	session *yamux.Session
	out     *outbox
	live    *liveness

	// One of these is set.
	caller *caller
	callee *callee

	ctx     context.Context // ends with the connection
	cancel  context.CancelCauseFunc
	endOnce sync.Once
	workers sync.WaitGroup
	active  atomic.Int32 // streams in the middle of a call

	mu      sync.Mutex
	streams map[uint32]*Stream
}

func newConn(spec *dialect.Spec, raw, wire net.Conn, keepAlive, idleTimeout time.Duration) *Conn {
	c := &Conn{spec: spec, raw: raw, streams: map[uint32]*Stream{}}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.out = newOutbox(c, wire)
	c.live = newLiveness(c, keepAlive, idleTimeout)
	return c
}

// start puts yamux on top of the inbox and the outbox.
func (c *Conn) start(wire net.Conn, role func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) error {
	session, err := role(muxConn{newInbox(c, wire), c.out, c}, yamuxConfig())
	if err != nil {
		c.lose(err)
		return err
	}
	c.session = session
	c.workers.Go(c.out.flush)
	c.workers.Go(func() {
		c.live.supervise()
		// The socket is closed, so yamux will reach a read error and close the session.
		// Closing it sooner could lose replies that it has read and not yet stored.
		<-session.CloseChan()
		session.Close() // waits for yamux's goroutines
	})
	return nil
}

func yamuxConfig() *yamux.Config {
	return &yamux.Config{
		AcceptBacklog:       acceptBacklog,
		MaxStreamWindowSize: window,
		LogOutput:           io.Discard,
		// We check liveness ourselves, and the outbox never blocks. Both stream
		// timeouts stay 0, since either can end the whole session.
		KeepAliveInterval:      time.Hour,
		ConnectionWriteTimeout: time.Hour,
	}
}

// muxConn is the connection as yamux sees it.
type muxConn struct {
	*inbox
	*outbox
	conn *Conn
}

// Close has an effect only when yamux gives up by itself, which it does on a frame that breaks its rules.
func (m muxConn) Close() error {
	m.conn.lose(fmt.Errorf("%w: the peer broke the rules of yamux", rpc.ErrMalformed))
	return nil
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// Err is why the connection ended, or nil while it has not.
func (c *Conn) Err() error {
	if c.ctx.Err() == nil {
		return nil
	}
	return context.Cause(c.ctx)
}

// Close ends the connection. Every call on it fails with cause.
func (c *Conn) Close(cause error) { c.end(cause, c.caller != nil && c.live.mayHoldWrite()) }

// Wait returns once the connection has ended and its goroutines with it.
func (c *Conn) Wait() { c.workers.Wait() }

// lose ends a connection that failed.
func (c *Conn) lose(cause error) {
	if errors.Is(cause, io.EOF) {
		cause = errors.New("the peer closed it") // callers should never have to match an EOF
	}
	c.end(fmt.Errorf("%w: %w", route.ErrLost, cause), c.caller != nil)
}

func (c *Conn) end(cause error, discardUnsent bool) {
	c.endOnce.Do(func() {
		c.cancel(cause)
		c.live.markUnusable()
		closeSocket(c.raw, discardUnsent)
		c.wakeStreams()
	})
}

// closeSocket closes from the innermost wrapper outwards, since TLS would block
// to send its closing alert. After an ordinary close the kernel keeps sending what it
// holds, so a write that was given up could still be applied when a partition ends.
func closeSocket(conn net.Conn, discardUnsent bool) {
	if socket, ok := conn.(interface{ SetLinger(int) error }); ok && discardUnsent {
		_ = socket.SetLinger(0) // fails only on a socket that is closed already
	}
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		closeSocket(wrapper.NetConn(), discardUnsent)
	}
	conn.Close()
}

func (c *Conn) wakeStreams() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.streams {
		s.ready.notify()
	}
}

// streamFor finds the stream that a frame belongs to. Without one the frame is
// dropped, which is also how a client ignores streams opened towards it.
func (c *Conn) streamFor(f frame) (*Stream, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.callee != nil && f.flags&flagSYN != 0 {
		return c.admit(f.stream)
	}
	return c.streams[f.stream], nil
}

// forget drops a stream that both ends have closed.
func (c *Conn) forget(s *Stream) {
	c.mu.Lock()
	delete(c.streams, s.id)
	c.mu.Unlock()
	if c.caller != nil {
		c.caller.closing.Add(-1)
		s.acknowledge()
	}
}

// peerLeaving handles a GoAway. From a client it only means that it accepts no streams.
func (c *Conn) peerLeaving() {
	if c.caller != nil {
		c.Drain(route.ErrGoingAway)
	}
}
