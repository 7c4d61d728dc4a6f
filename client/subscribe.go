package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/rpc"
)

// Subscription says how to open a stream, and how to read its failures.
type Subscription[Req, Frame any] struct {
	// Request is called for each opening, so that it can resume where the last one ended.
	Request func() Req
	// Failure, if set, returns the server's error text for a frame that ends the
	// stream, and "" for any other. The text is treated like a call's error.
	Failure func(*Frame) string
	// Denied, if set, is called after a permission denied, which a Nomad server that
	// has just started gives even to a valid token. It should ask the leader, and
	// return nil if the denial does not stand; then another server is tried.
	Denied func(context.Context) error
}

// Message is one frame of a subscription.
type Message[Frame any] struct {
	Frame *Frame
	// First marks the first frame after each opening of the stream.
	First bool
}

var errConsumerLeft = ownFailure{fmt.Errorf("the consumer left the loop: %w", context.Canceled)}

// Subscribe yields the frames of a stream, and opens it again, on another server if
// need be, whenever it ends. Outages, errors and the end of the loop are as in
// [Watch]. A slow consumer holds the server back; no frame is dropped here.
func Subscribe[Req, Frame any](ctx context.Context, c *Client, method rpc.StreamMethod[Req, Frame], sub Subscription[Req, Frame]) iter.Seq2[Message[Frame], error] {
	return func(yield func(Message[Frame], error) bool) {
		yieldError := func(err error) bool { return yield(Message[Frame]{}, err) }
		s := &subscription[Req, Frame]{Subscription: sub, yield: yield}
		s.frames, s.denied = s.receiveFrames, sub.Denied
		for {
			if err := s.prepare(ctx, c, method.Name()); err != nil {
				yieldError(err)
				return
			}
			err := s.stream.run()
			if s.left || !s.afterError(&s.stream.call, err, yieldError) {
				return
			}
		}
	}
}

type subscription[Req, Frame any] struct {
	Subscription[Req, Frame]
	following
	stream typedCall[Req, Frame]
	yield  func(Message[Frame], error) bool
	left   bool
}

func (s *subscription[Req, Frame]) prepare(ctx context.Context, c *Client, method string) error {
	if s.Request == nil {
		return badArgument(method, errors.New("the Subscription's Request is nil"))
	}
	if err := s.stream.prepare(ctx, c, method, rpc.KindRead); err != nil {
		return err
	}
	if spec := c.pool.spec; !spec.TypedStreams {
		return badArgument(method, fmt.Errorf("%w: the %s dialect has no streams", rpc.ErrUnknownMethod, spec.Name))
	}
	s.stream.reopen, s.stream.following, s.stream.stale = s.Request, &s.following, false
	s.inOutage, s.probing = false, true
	return nil
}

// receiveFrames yields an attempt's frames until it fails. It sets no time limit:
// a quiet stream is fine, and a dead connection ends by itself.
func (s *subscription[Req, Frame]) receiveFrames(a *attempt) error {
	c := &s.stream.call
	a.exchange.Park()
	a.session.streams.Add(1)
	defer a.session.streams.Add(-1)
	working := false
	defer func() {
		// A stream that worked has ended any outage, and its next opening gets a new budget.
		if working || time.Since(a.sentAt) > c.pool.config.KeepAlive+settledAfter {
			c.cause, c.remedies = nil, remedies{}
			s.endOutage(c)
		}
	}()
	for first := true; c.ctx.Err() == nil; first = false {
		reply, err := a.exchange.Receive(c.ctx, time.Time{}, time.Time{})
		if err != nil {
			return err
		}
		if reply.Failure != "" {
			return c.serverError(a, reply.Failure)
		}
		frame := new(Frame)
		if err := codec.Decode(reply.Body, frame); err != nil {
			return fmt.Errorf("cannot decode a frame: %w", err)
		}
		if s.Failure != nil {
			if message := s.Failure(frame); message != "" {
				return c.serverError(a, message)
			}
		}
		working = true
		if s.left = !s.yield(Message[Frame]{Frame: frame, First: first}, nil); s.left {
			return errConsumerLeft
		}
	}
	return c.ctx.Err()
}
