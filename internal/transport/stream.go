package transport

import (
	"context"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// chunkSize keeps one large message from filling the outbox ahead of all others.
const chunkSize = 64 << 10

var errWindowOverflow = fmt.Errorf("%w: a stream's window overflowed", rpc.ErrMalformed)

// The bits of Stream.state.
const (
	unacknowledged = 1 << iota // opened by us, and holding one of caller.opens
	closedHere
	closedThere
	reset
	refused // reset before it was acknowledged, so the server read nothing of it

	closedBoth = closedHere | closedThere
)

// Stream is a yamux stream that never waits for the peer inside yamux. One goroutine at a time uses it,
// apart from a [loan].
type Stream struct {
	conn *Conn
	mux  *yamux.Stream

	// The inbox updates these, then notifies ready.
	unread atomic.Int64 // bytes that yamux has been given for this stream, and we have not read
	credit atomic.Int64 // bytes that the peer's window has room for
	ready  signal
	state  atomic.Uint32

	uncopied  atomic.Int32 // its frames in the outbox whose bodies are still in the sender's memory
	id        uint32
	timer     *time.Timer
	idleSince time.Duration // as the connection's age
	in        reader
	loan      loan          // of in and stalledAt
	stalledAt time.Duration // see stallsAt; 0 after any progress
	seq       uint64        // of the last request sent on it

	// On a server, ctx ends when the client closes the stream.
	ctx    context.Context
	cancel context.CancelFunc
}

func newStream(c *Conn, id uint32) *Stream {
	s := &Stream{conn: c, id: id, ready: newSignal()}
	s.credit.Store(window)
	return s
}

// noteFrame records a frame that yamux has read, and wakes the goroutine that uses the stream.
func (s *Stream) noteFrame(f frame) {
	if f.kind == kindData {
		s.unread.Add(int64(f.length))
	} else if s.credit.Add(int64(f.length)) > math.MaxInt32 {
		s.conn.Lose(errWindowOverflow)
	}
	if f.flags&(flagACK|flagRST) == flagRST && s.is(unacknowledged) {
		s.refuse()
	} else if f.flags&flagACK != 0 {
		s.acknowledge()
	}
	if f.flags&flagRST != 0 {
		s.mark(closedThere | reset)
	} else if f.flags&flagFIN != 0 {
		s.mark(closedThere)
	}

	if s.is(closedHere) {
		s.discard()
	} else if f.length > 0 || s.is(closedThere) {
		s.pullIfLent()
		s.ready.notify()
	}
}

func (s *Stream) is(bit uint32) bool { return s.state.Load()&bit != 0 }

func (s *Stream) mark(bits uint32) {
	before := s.state.Or(bits)
	if s.cancel != nil {
		s.cancel()
	}
	if before&closedBoth != closedBoth && (before|bits)&closedBoth == closedBoth {
		s.conn.forget(s)
	}
}

func (s *Stream) acknowledge() {
	if s.is(unacknowledged) && s.state.And(^uint32(unacknowledged))&unacknowledged != 0 {
		s.conn.caller.acknowledged.Add(1)
		s.conn.caller.opens.GiveBack()
	}
}

// refuse notes that the server's backlog of opens was full. The slot is withheld, so
// the client soon opens no more streams at once than this server takes.
func (s *Stream) refuse() {
	s.state.Or(refused)
	s.conn.caller.refusedAt.Store(int64(s.conn.Age()))
	if c := s.conn.caller; c.withheld.Load() < maxOpens-minOpens {
		c.withheld.Add(1)
		s.state.And(^uint32(unacknowledged))
	}
	s.acknowledge()
}

// Close ends our half of the stream. What the peer still sends is read and
// dropped as it comes: otherwise yamux would keep it, and the peer would stall.
func (s *Stream) Close() {
	s.in.free()
	if s.conn.Err() == nil { // each of thousands of polls would wait its turn to send a frame to nobody
		s.mux.Close()
	}
	s.mark(closedHere)
	s.discard()
}

func (s *Stream) discard() {
	if n := s.unread.Swap(0); n > 0 {
		_, _ = io.CopyN(io.Discard, s.mux, n) // fails only on a stream that was reset
	}
	s.mux.Shrink()
}

// failure is why nothing more will arrive, if that is so.
func (s *Stream) failure() error {
	if err := s.conn.Err(); err != nil {
		return err
	}
	if s.is(closedThere) {
		return route.ErrStreamEnded
	}
	return nil
}

// write sends as much of p as there is room for, and returns the rest. Nomad
// stalls on a stream that is opened and left empty, so a stream's first chunk
// does not wait for room. maxOpens limits how many such chunks are queued. With an owner, p is not copied.
func (s *Stream) write(p []byte, opening bool, owner *Stream) ([]byte, error) {
	for len(p) > 0 {
		if err := s.conn.Err(); err != nil {
			return p, err
		}
		if s.is(reset) {
			return p, route.ErrStreamEnded
		}
		size := min(len(p), chunkSize, int(s.credit.Load()))
		if size == 0 || !opening && !s.conn.out.hasRoom() {
			break
		}
		opening = false
		s.credit.Add(-int64(size))
		s.conn.out.enqueue(frame{kind: kindData, stream: s.id, length: uint32(size)}, p[:size], owner)
		p = p[size:]
	}
	return p, nil
}

// readError replaces an error from yamux, which says "session shutdown" whatever happened.
func (s *Stream) readError() error {
	if s.conn.session.IsClosed() {
		<-s.conn.Done() // yamux is closing the connection at this moment
	}
	if err := s.conn.Err(); err != nil {
		return err
	}
	return route.ErrStreamEnded
}

// awaitRoom waits until write may get further.
func (s *Stream) awaitRoom(ctx context.Context, until time.Time) error {
	if s.credit.Load() == 0 {
		if err := s.await(ctx, until, nil); s.credit.Load() == 0 {
			return err
		}
		return nil
	}
	return s.await(ctx, until, s.conn.out.room)
}

// await waits for a change in the stream or its connection, or for room if that is not nil. A zero until sets no limit.
// The timer notifies ready, which spares each parked poll a channel of its own.
func (s *Stream) await(ctx context.Context, until time.Time, room signal) error {
	if !until.IsZero() {
		if s.timer == nil {
			s.timer = time.AfterFunc(time.Hour, s.ready.notify)
		}
		s.timer.Reset(time.Until(until))
		defer s.timer.Stop()
	}
	select {
	case <-s.ready:
	case <-room:
		s.conn.out.offerRoom()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	// Bytes that have come are not late, even if this goroutine was slow to run.
	if !until.IsZero() && !time.Now().Before(until) && s.unread.Load() == 0 && s.failure() == nil {
		return route.ErrOverdue
	}
	return nil
}
