package transport

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/diff"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// Reply is a server's answer. Its body is valid until the exchange is used again.
type Reply struct {
	// Failure is the server's error text. If there is one, the body means nothing.
	Failure string
	Codes   string // of that error
	Body    codec.Value
}

// Topic is what the header of a topic's reply says about its body.
type Topic struct {
	Version    diff.Version
	Difference bool
}

// Begun reports whether part of the reply, or of the next frame, has arrived.
func (x *Exchange) Begun() bool {
	s := x.stream
	return s.in.partial() || s.unread.Load() > 0 || x.gotHeader && x.use.Mode != liveness.Subscription
}

// Receive waits for the reply, or a subscription's next frame. It gives [route.ErrOverdue] at
// until, or as late as limit while the reply is arriving or the connection is busy. A zero time sets
// no bound. It gives [route.ErrSilent] once each time the connection falls silent. After
// those, [route.ErrBegun] and [route.ErrRepeat], it can be called again.
func (x *Exchange) Receive(ctx context.Context, until, limit time.Time) (Reply, error) {
	w := liveness.Wait{Until: until, Limit: limit}
	for {
		reply, ok, err := x.advance()
		if ok || err != nil {
			return reply, err
		}
		if x.Begun() {
			w.Cover(x.stream.stallsAt())
		} else if until.IsZero() { // between a stream's header and its first frame
			w.Until = until
		}
		if err := x.await(ctx, &w); err != nil {
			return Reply{}, err
		}
	}
}

// Repeat has Receive give [route.ErrRepeat]. Any goroutine may call it, between Send and End.
func (x *Exchange) Repeat() {
	x.use.Repeat()
	x.stream.ready.notify()
}

// await returns when the stream or its connection has changed.
func (x *Exchange) await(ctx context.Context, w *liveness.Wait) error {
	if x.gotHeader && x.TellBegun {
		x.TellBegun = false
		return route.ErrBegun
	}
	for {
		if err := x.use.Interruption(x.Begun()); err != nil {
			return err
		}
		x.stream.loan.begin()
		err := x.stream.await(ctx, w.Until, nil)
		if used := x.stream.loan.end(); !errors.Is(err, route.ErrOverdue) {
			return err
		} else if used { // bytes that have come are not late
			return nil
		}
		if err := w.Extend(x.conn.Monitor); err != nil {
			return err
		}
	}
}

// advance reads what has arrived.
func (x *Exchange) advance() (Reply, bool, error) {
	s := x.stream
	if !x.gotHeader {
		if reply, err := x.readHeader(); !x.gotHeader || reply.Failure != "" || err != nil {
			// After some errors the server closes the stream, so it is not reused, and the body is of no interest.
			return reply, reply.Failure != "", err
		}
	}
	body, ok, err := s.next(x.conn.caller.maxReplyBytes)
	if !ok {
		s.Release()
		return Reply{}, false, err
	}
	x.gotHeader = !x.headers
	x.reusable = x.use.Mode != liveness.Subscription && !x.partlySent && !s.in.partial()
	return Reply{Body: body}, true, nil
}

// readHeader sets gotHeader if the header has arrived, and returns its error.
func (x *Exchange) readHeader() (Reply, error) {
	value, ok, err := x.stream.next(maxHeaderBytes)
	if !ok {
		return Reply{}, err
	}
	return x.takeHeader(value)
}

// takeHeader is apart from readHeader, so that its large frame is not on a parked poll's stack.
func (x *Exchange) takeHeader(value codec.Value) (Reply, error) {
	s := x.stream
	head, err := s.parseHeader(value)
	switch {
	case err != nil:
		return Reply{}, err
	case x.use.Mode == liveness.Subscription:
		if x.headers = x.headers || head.Headers; head.Finished {
			err = route.ErrFinished
		}
	case head.Seq != s.seq:
		return Reply{}, fmt.Errorf("%w: the reply to request %d came for request %d", rpc.ErrMalformed, head.Seq, s.seq)
	default:
		x.conn.caller.clock.noteReply(&head.Envelope)
		if head.Version.Length > 0 || head.Difference {
			x.Topic = &Topic{head.Version, head.Difference}
		}
	}
	x.gotHeader = true
	return Reply{Failure: head.Error, Codes: head.Codes}, err
}

// AbandonBody keeps the last reply's bytes from being reused. The exchange must end next.
func (x *Exchange) AbandonBody() {
	if s := x.stream; s != nil && s.in.buf != nil {
		s.in.buf.inUse = true
	}
}
