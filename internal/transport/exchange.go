package transport

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
)

// Exchange is one request and its reply: Begin, Send, Receive, and in every case End.
// One goroutine at a time uses it.
type Exchange struct {
	// TellBegun has Receive give [route.ErrBegun] once, if a reply comes in parts.
	TellBegun bool
	// Topic is set by a reply that has a version.
	Topic *Topic

	conn       *Conn
	stream     *Stream // nil until Send, if one has to be opened
	use        liveness.Request
	reserved   bool
	sent       bool
	partlySent bool
	gotHeader  bool // the reply's header has been read
	headers    bool // each frame has a header
	reusable   bool
	parked     bool
}

// Begin waits until the connection can take a request, behind those that are due sooner. The request is encoded
// after that, so that the wait which it asks for is up to date.
func (x *Exchange) Begin(ctx context.Context, c *Conn, mode liveness.Mode, due time.Time, w *liveness.Wait) error {
	x.conn = c
	c.active.Add(1)
	if err := x.use.Begin(ctx, c.Monitor, mode, w); err != nil {
		return err
	}
	var err error
	if x.stream, err = c.reserve(ctx, mode != liveness.Subscription, due, w); err != nil {
		return err
	}
	x.reserved, x.reusable = true, true
	return c.Unusable()
}

// Request returns a buffer with the start of a request, to which its body is appended. The envelope may be nil.
func (x *Exchange) Request(method string, envelope *header.Envelope) *Buffer {
	b, seq := NewBuffer(), uint64(1)
	switch {
	case x.use.Mode == liveness.Subscription:
		b.Bytes = append(b.Bytes, dialect.FrameStream)
	case x.stream != nil:
		seq += x.stream.seq
	case x.conn.spec.TypedStreams:
		b.Bytes = append(b.Bytes, dialect.CallStream)
	}
	start := len(b.Bytes)
	if x.use.Mode == liveness.Subscription {
		b.Bytes = header.AppendStreamOpen(b.Bytes, method)
	} else {
		b.Bytes = header.AppendRequest(b.Bytes, seq, method)
	}
	if envelope != nil {
		b.Bytes = envelope.AppendTo(b.Bytes, start)
	}
	return b
}

// Send hands the request to the connection. A recall for the region ends the exchange.
func (x *Exchange) Send(ctx context.Context, request []byte, region string, w *liveness.Wait) (err error) {
	if err := x.use.BeginSend(region); err != nil {
		return err
	}
	if x.stream == nil {
		x.reserved = false
		if x.stream, err = x.conn.open(); err != nil {
			return err
		}
	}
	return x.write(ctx, request, w)
}

func (x *Exchange) write(ctx context.Context, request []byte, w *liveness.Wait) (err error) {
	s := x.stream
	s.seq++
	x.reusable = false
	for size := len(request); ; {
		request, err = s.write(request, s.seq == 1 && !x.sent, nil)
		x.sent = len(request) < size
		if err != nil || len(request) == 0 {
			return err
		}
		failure := cmp.Or(s.failure(), x.use.Interruption(false))
		if x.Begun() {
			x.partlySent = true // the server has answered without reading it all: too large, say
			return nil
		}
		if failure != nil {
			return failure
		}
		if err = s.awaitRoom(ctx, w.Until); errors.Is(err, route.ErrOverdue) {
			err = w.Extend(x.conn.Monitor)
		}
		if err != nil {
			return err
		}
	}
}

// Park says that the reply may take minutes, so that the stream holds no buffer meanwhile.
func (x *Exchange) Park() {
	if !x.parked {
		x.parked = true
		x.conn.active.Add(-1)
	}
	x.stream.mux.Shrink()
}

// Sent reports whether the server may have read any of the request.
func (x *Exchange) Sent() bool { return x.sent && !x.stream.is(refused) }

// End releases all that the exchange holds. On one that has ended it does nothing.
func (x *Exchange) End() {
	c := x.conn
	if c == nil {
		return
	}
	switch {
	case x.stream != nil && x.reusable:
		c.recycle(x.stream)
	case x.stream != nil:
		c.closeStream(x.stream)
	case x.reserved:
		c.caller.opens.GiveBack()
	}
	x.use.EndSend(!x.Sent() || x.gotHeader)
	if !x.parked {
		c.active.Add(-1)
	}
	if peak := x.use.End(); c.caller.closing.Load() > int64(MaxAbandoned+peak) {
		c.Drain(errAbandoned)
	}
	*x = Exchange{}
}
