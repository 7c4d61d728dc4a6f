package transport

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/slots"
)

const (
	// maxOpens bounds the streams that the server has yet to acknowledge. It resets those past 256.
	maxOpens = 128
	// minOpens is how far refusals can lower that bound.
	minOpens = 4
	// withheldFor is how long after the last refusal the bound is raised again (rule 23).
	withheldFor = time.Minute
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
	clock         serverClock

	idle         chan *Stream
	opens        *slots.Slots[*Stream] // one for each open in flight
	withheld     atomic.Int32          // slots of opens that are given up for withheldFor
	refusedAt    atomic.Int64          // the connection's age when the last of those was
	sweeper      *time.Timer
	sweepDue     atomic.Bool
	acknowledged atomic.Uint64
	closing      atomic.Int64 // streams closed here and not yet there
	progress     openProgress // only the supervisor uses it
}

func newCaller(conn *Conn, maxReplyBytes int) *caller {
	return &caller{
		maxReplyBytes: maxReplyBytes,
		clock:         serverClock{known: make(chan struct{})},
		sweeper:       conn.newSweeper(),
		idle:          make(chan *Stream, maxIdleStreams),
		opens:         slots.New[*Stream](maxOpens),
	}
}

// reserve takes an idle stream, or else (returning nil) a slot in which to open one.
func (c *Conn) reserve(ctx context.Context, reuse bool, due time.Time, w *liveness.Wait) (*Stream, error) {
	for {
		var s *Stream
		var err error
		if reuse {
			s = c.takeIdle()
		}
		if s == nil {
			s, err = c.caller.opens.Take(ctx, c, due, w.Until)
		}
		if errors.Is(err, route.ErrOverdue) {
			if err = w.Extend(c.Monitor); err == nil {
				continue
			}
		}
		if s == nil || reuse && c.reusable(s) {
			return s, err
		}
		c.closeStream(s)
	}
}

// open opens a stream, using the slot that reserve took.
func (c *Conn) open() (*Stream, error) {
	mux, err := c.session.OpenStream()
	if err != nil {
		c.Lose(err)
		return nil, c.Err()
	}
	s := newStream(c, mux.StreamID())
	s.mux = mux
	s.state.Store(unacknowledged)
	c.mu.Lock()
	c.streams[s.id] = s
	c.mu.Unlock()
	// The server learns of the stream only from this frame, so it cannot answer too early.
	c.out.send(frame{kind: kindWindow, flags: flagSYN, stream: s.id, length: replyWindow - window}, nil)
	return s, nil
}

func (c *Conn) closeStream(s *Stream) {
	c.caller.closing.Add(1)
	s.Close()
}

// openProgress is since when all slots for opens have been taken, with no acknowledgement.
type openProgress struct {
	stuck        bool
	since        time.Duration
	acknowledged uint64
}

// checkOpens notices a session that answers pings but acknowledges no opens. On a
// busy connection the acknowledgements wait behind replies (rule 15).
func (c *Conn) checkOpens(ran time.Duration) error {
	if c.caller == nil {
		return nil
	}
	if c.Age()-time.Duration(c.caller.refusedAt.Load()) > withheldFor {
		for range c.caller.withheld.Swap(0) {
			c.caller.opens.GiveBack()
		}
	}
	switch p, acknowledged := &c.caller.progress, c.caller.acknowledged.Load(); {
	case c.caller.opens.Free() > 0 || c.Busy():
		p.stuck = false
	case !p.stuck || acknowledged != p.acknowledged || ran < p.since:
		*p = openProgress{stuck: true, since: ran, acknowledged: acknowledged}
	case ran-p.since >= c.KeepAlive():
		return fmt.Errorf("the server has accepted no stream for %v", c.KeepAlive())
	}
	return nil
}
