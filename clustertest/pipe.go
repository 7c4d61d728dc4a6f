package clustertest

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// socketBuffer is how many unread bytes a writer may be ahead of its reader.
	socketBuffer = 1 << 20

	// closeLag separates bytes that were held from the close that followed them.
	// If both arrived at once, the scheduler would decide whether the server acted on the bytes.
	closeLag = 100 * time.Millisecond
)

// pipe is a connection in memory. Unlike net.Pipe it buffers as TCP does, so
// that bytes can be in flight when a fault strikes.
type pipe struct {
	latency        time.Duration
	client, server *conn

	mu                  sync.Mutex // guards both ends too
	frozen, partitioned bool
	bandwidth           int // in bytes a second each way; 0 for no limit
}

// conn is one end of a pipe.
type conn struct {
	pipe *pipe
	peer *conn
	addr net.Addr

	inbox   []segment
	unread  int
	paidAt  time.Time // when the bandwidth has covered the bytes read so far
	changed sync.Cond // for this end's readers and the peer's writers

	closed, noLinger            bool
	readDeadline, writeDeadline time.Time
}

// segment is some bytes on their way, or the error that ends the stream.
type segment struct {
	data []byte
	err  error
	due  time.Time
}

func newPipe(client, server net.Addr, latency time.Duration) *pipe {
	p := &pipe{latency: latency}
	p.client, p.server = &conn{pipe: p, addr: client}, &conn{pipe: p, addr: server}
	p.client.peer, p.server.peer = p.server, p.client
	p.client.changed.L, p.server.changed.L = &p.mu, &p.mu
	return p
}

func (p *pipe) held() bool { return p.frozen || p.partitioned }

func (p *pipe) wakeAll() {
	p.client.changed.Broadcast()
	p.server.changed.Broadcast()
}

// hold stops or resumes delivery in both directions.
func (p *pipe) hold(frozen, partitioned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	was := p.held()
	p.frozen, p.partitioned = frozen, partitioned
	if !was || p.held() {
		return
	}
	if in := p.server.inbox; len(in) > 1 && in[len(in)-1].err != nil {
		in[len(in)-1].due = time.Now().Add(p.latency + closeLag)
	}
	p.wakeAll()
}

func (p *pipe) throttle(bandwidth int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bandwidth = bandwidth
}

// hangUp closes the server's end from outside the server.
func (p *pipe) hangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.frozen && !p.server.closed {
		p.client.dropInbox() // a frozen server never really sent these
	}
	p.server.close()
}

// open reports whether the server still has the connection.
func (p *pipe) open() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.server.closed
}

func (p *pipe) finished() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.server.closed && p.client.closed
}

func (c *conn) Read(b []byte) (int, error) {
	c.pipe.mu.Lock()
	defer c.pipe.mu.Unlock()
	for {
		now, until := time.Now(), c.readDeadline
		if err := c.check("read", now, until); err != nil {
			return 0, err
		}
		if len(c.inbox) > 0 && !c.pipe.held() {
			first := c.inbox[0]
			if c.paidAt.After(first.due) {
				first.due = c.paidAt
			}
			switch {
			case first.due.After(now):
				if until.IsZero() || first.due.Before(until) {
					until = first.due
				}
			case first.err != nil:
				return 0, first.err
			default:
				return c.take(b, now), nil
			}
		}
		c.wait(until)
	}
}

// take moves the bytes that have arrived by now into b.
func (c *conn) take(b []byte, now time.Time) int {
	const readsPerSecond = 50
	bandwidth := c.pipe.bandwidth
	if bandwidth > 0 {
		b = b[:min(len(b), bandwidth/readsPerSecond+1)]
	}
	n := 0
	for n < len(b) && len(c.inbox) > 0 && c.inbox[0].err == nil && !c.inbox[0].due.After(now) {
		first := &c.inbox[0]
		copied := copy(b[n:], first.data)
		n += copied
		if first.data = first.data[copied:]; len(first.data) == 0 {
			*first = segment{}
			c.inbox = c.inbox[1:]
		}
	}
	if bandwidth > 0 {
		c.paidAt = now.Add(time.Duration(n) * time.Second / time.Duration(bandwidth))
	}
	c.unread -= n
	c.changed.Broadcast()
	return n
}

func (c *conn) Write(b []byte) (int, error) {
	c.pipe.mu.Lock()
	defer c.pipe.mu.Unlock()
	for sent := 0; ; {
		now := time.Now()
		if err := c.check("write", now, c.writeDeadline); err != nil {
			return sent, err
		}
		if c.peer.closed {
			return len(b), nil // as with TCP, it is the reader who finds out
		}
		if n := min(len(b)-sent, socketBuffer-c.peer.unread); n > 0 {
			c.peer.receive(segment{data: bytes.Clone(b[sent : sent+n]), due: now.Add(c.pipe.latency)})
			sent += n
		}
		if sent == len(b) {
			return sent, nil
		}
		c.peer.wait(c.writeDeadline)
	}
}

func (c *conn) receive(s segment) {
	c.inbox = append(c.inbox, s)
	c.unread += len(s.data)
	c.changed.Broadcast()
}

func (c *conn) dropInbox() { c.inbox, c.unread = nil, 0 }

func (c *conn) check(op string, now, deadline time.Time) error {
	switch {
	case c.closed:
		return c.opError(op, net.ErrClosed)
	case !deadline.IsZero() && !now.Before(deadline):
		return c.opError(op, os.ErrDeadlineExceeded)
	}
	return nil
}

func (c *conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.addr, Addr: c.peer.addr, Err: err}
}

// wait sleeps until c changes, or until the given time if that is not zero.
func (c *conn) wait(until time.Time) {
	if !until.IsZero() {
		defer time.AfterFunc(time.Until(until), func() { c.update(func() {}) }).Stop()
	}
	c.changed.Wait()
}

func (c *conn) update(change func()) {
	c.pipe.mu.Lock()
	defer c.pipe.mu.Unlock()
	change()
	c.pipe.wakeAll()
}

func (c *conn) Close() error {
	c.update(c.close)
	return nil
}

func (c *conn) close() {
	if c.closed {
		return
	}
	c.closed = true
	c.dropInbox()
	end := segment{err: io.EOF, due: time.Now().Add(c.pipe.latency)}
	if c.noLinger {
		end.err = c.peer.opError("read", syscall.ECONNRESET)
		if c.pipe.partitioned {
			c.peer.dropInbox()
		}
	}
	c.peer.receive(end)
	c.pipe.wakeAll()
}

// SetLinger with 0 makes Close discard the bytes that a partition is holding
// back, as it does on a *net.TCPConn.
func (c *conn) SetLinger(seconds int) error {
	c.update(func() { c.noLinger = seconds == 0 })
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	c.update(func() { c.readDeadline, c.writeDeadline = t, t })
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.update(func() { c.readDeadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.update(func() { c.writeDeadline = t })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.peer.addr }
