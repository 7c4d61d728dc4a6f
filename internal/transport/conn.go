package transport

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/rpc"
)

// acceptBacklog is more than the opens that any yamux client leaves unacknowledged (256).
const acceptBacklog = 1024

// bulkBytes is how many bytes of replies are worth a ping.
const bulkBytes = 8 << 10

// Conn is one connection, at either end.
type Conn struct {
	*liveness.Monitor
	spec    *dialect.Spec
	session *yamux.Session
	out     *outbox

	// One of these is set.
	caller *caller
	callee *callee

	workers sync.WaitGroup
	active  atomic.Int32 // streams in the middle of a call

	mu      sync.Mutex
	streams map[uint32]*Stream
}

// newConn returns a connection that is not yet started. It fills in the functions of config.
func newConn(spec *dialect.Spec, raw, wire net.Conn, config liveness.Config) *Conn {
	c := &Conn{spec: spec, streams: map[uint32]*Stream{}}
	c.out = newOutbox(c, wire)
	config.BulkBytes, config.Wake, config.Check = bulkBytes, c.wakeStreams, c.checkOpens
	config.Ping = func(id uint32) { c.out.send(frame{kind: kindPing, flags: flagSYN, length: id}, nil) }
	config.Shut = func(reset bool) { socket.Close(raw, reset && c.caller != nil) }
	config.HasUnread = func() bool { return socket.HasUnread(raw) }
	c.Monitor = liveness.New(config)
	return c
}

// start puts yamux on top of the inbox and the outbox.
func (c *Conn) start(wire net.Conn, role func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) error {
	session, err := role(muxConn{newInbox(c, wire), c.out, c}, yamuxConfig(c.caller != nil))
	if err != nil {
		c.Lose(err)
		return err
	}
	c.session = session
	c.workers.Go(c.out.flush)
	c.workers.Go(func() {
		c.Supervise()
		// The socket is closed, so yamux will reach a read error and close the session.
		// Closing it sooner could lose replies that it has read and not yet stored.
		<-session.CloseChan()
		session.Close() // waits for yamux's goroutines
	})
	return nil
}

func yamuxConfig(isClient bool) *yamux.Config {
	room := uint32(window)
	if isClient {
		room = replyWindow
	}
	return &yamux.Config{
		AcceptBacklog:       acceptBacklog,
		MaxStreamWindowSize: room,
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
	m.conn.Lose(fmt.Errorf("%w: the peer broke the rules of yamux", rpc.ErrMalformed))
	return nil
}

// Wait returns once the connection has ended and its goroutines with it.
func (c *Conn) Wait() { c.workers.Wait() }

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
