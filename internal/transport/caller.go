package transport

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/route"
)

const (
	// maxOpens bounds the streams that the server has yet to acknowledge. It resets those past 256.
	maxOpens = 128
	// minOpens is how far refusals can lower that bound.
	minOpens = 4
	// maxIdleStreams bounds the streams kept for reuse. Each costs the server a goroutine.
	maxIdleStreams = 128
	// MaxAbandoned is how many streams the server may keep after we closed them,
	// beyond the most calls that the connection has carried at once. Nomad and Consul
	// keep a cancelled poll until its wait ends, or the connection does.
	MaxAbandoned = 1024
)

var errAbandoned = &route.Superseded{Reason: "the server holds too many abandoned calls"}

// caller is the state that only a client's end of a connection has.
type caller struct {
	maxReplyBytes int
	keepSilent    time.Duration
	revived       signal

	idle         chan *Stream
	opens        chan struct{} // one for each open in flight
	withheld     atomic.Int32  // slots of opens that are given up for good
	sweeper      *time.Timer
	sweepDue     atomic.Bool
	acknowledged atomic.Uint64
	closing      atomic.Int64 // streams closed here and not yet there

	recalls   atomic.Pointer[recalls]
	drained   atomic.Pointer[route.Superseded]
	draining  chan struct{}
	drainOnce sync.Once
}

func newCaller(conn *Conn, d *Dialer) *caller {
	c := &caller{
		maxReplyBytes: d.MaxReplyBytes,
		keepSilent:    d.KeepSilent,
		sweeper:       conn.newSweeper(),
		revived:       newSignal(),
		idle:          make(chan *Stream, maxIdleStreams),
		opens:         make(chan struct{}, maxOpens),
		draining:      make(chan struct{}),
	}
	c.recalls.Store(&recalls{})
	return c
}

// Drain recalls all exchanges but writes, refuses new ones, and closes the
// connection when the last has ended. A silent connection is lost instead.
func (c *Conn) Drain(why *route.Superseded) {
	if c.live.isSilent() {
		c.lose(c.live.silenceError())
	}
	if c.Err() != nil {
		return // it must not hide why the connection ended
	}
	c.caller.drainOnce.Do(func() {
		c.caller.drained.Store(why)
		close(c.caller.draining)
		c.live.markUnusable()
		c.wakeStreams()
		if c.live.unused() {
			c.Close(why)
		}
	})
}

// Draining is closed when the connection starts to drain.
func (c *Conn) Draining() <-chan struct{} { return c.caller.draining }

// Unusable is why the connection takes no new exchanges, or nil if it does.
func (c *Conn) Unusable() error {
	if why := c.caller.drained.Load(); why != nil {
		return why
	}
	err := c.Err()
	if err == nil && c.live.isSilent() {
		return route.ErrSilent
	}
	return err
}

// unusableNow is Unusable after nextTrouble has fired, although a silence may be over already.
func (c *Conn) unusableNow() error { return cmp.Or(c.Unusable(), route.ErrSilent) }

// Busy reports whether the answer to a ping is waiting behind replies.
func (c *Conn) Busy() bool {
	_, busy := c.live.busy()
	return busy
}

// Revived is notified when a connection that was silent is usable again.
func (c *Conn) Revived() <-chan struct{} { return c.caller.revived }

// reserve takes an idle stream, or else (returning nil) a slot in which to open one.
func (c *Conn) reserve(ctx context.Context, reuse bool, w *Wait) (*Stream, error) {
	var idle chan *Stream
	if reuse {
		idle = c.caller.idle
	}
	for {
		s, err := c.take(ctx, idle, w.until)
		if errors.Is(err, route.ErrOverdue) {
			if err = w.extend(c); err == nil {
				continue
			}
		}
		if s == nil || c.reusable(s) {
			return s, err
		}
		c.closeStream(s)
	}
}

func (c *Conn) take(ctx context.Context, idle chan *Stream, until time.Time) (*Stream, error) {
	select {
	case s := <-idle:
		return s, nil
	default:
	}
	select {
	case c.caller.opens <- struct{}{}:
		return nil, nil
	default:
	}
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case s := <-idle:
		return s, nil
	case c.caller.opens <- struct{}{}:
		return nil, nil
	case <-c.live.nextTrouble():
		return nil, c.unusableNow()
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-timer.C:
		return nil, route.ErrOverdue
	}
}

// open opens a stream, using the slot that reserve took.
func (c *Conn) open() (*Stream, error) {
	mux, err := c.session.OpenStream()
	if err != nil {
		c.lose(err)
		return nil, c.Err()
	}
	s := newStream(c, mux.StreamID())
	s.mux = mux
	s.state.Store(unacknowledged)
	c.mu.Lock()
	c.streams[s.id] = s
	c.mu.Unlock()
	// The server learns of the stream only from this frame, so it cannot answer too early.
	c.out.send(frame{kind: kindWindow, flags: flagSYN, stream: s.id}, nil)
	return s, nil
}

func (c *Conn) closeStream(s *Stream) {
	c.caller.closing.Add(1)
	s.Close()
}
