package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/watching"
	"github.com/punctual/punctual/query"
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
	// Heartbeat, if set, is the longest that a healthy server leaves the stream without a frame.
	// When two heartbeats are missed, the stream is opened again, on another server if one serves it.
	Heartbeat time.Duration
}

// Message is one frame of a subscription.
type Message[Frame any] struct {
	Frame *Frame
	// First marks the first frame after each opening of the stream.
	First bool
}

// Subscribe yields the frames of a stream, and opens it again, on another server if
// need be, whenever it ends. Outages, errors and the end of the loop are as in
// [Watch]. An error that ends a stream is treated like one that refuses it. The loop also ends,
// with no error, when a handler on package server returns server.FinishStream.
//
// A slow consumer holds the server back. Frames that it has yet to get are dropped only when the
// client moves to another server or is closed.
func Subscribe[Req, Frame any](ctx context.Context, c *Client, method rpc.StreamMethod[Req, Frame], sub Subscription[Req, Frame]) iter.Seq2[Message[Frame], error] {
	return func(yield func(Message[Frame], error) bool) {
		s := &subscription[Req, Frame]{Subscription: sub}
		request, err := s.prepare(ctx, c, method.Name())
		if err != nil {
			yield(Message[Frame]{}, err)
			return
		}
		var stream engine.Subscription
		defer stream.Close()
		for goOn := true; goOn; {
			if first, err := stream.Next(ctx, c.engine, &request, &s.exchange); errors.Is(err, route.ErrFinished) {
				return
			} else if err != nil {
				s.exchange.retries = authRetries{}
				goOn = watching.YieldError(ctx, yield, err)
			} else {
				goOn = yield(Message[Frame]{Frame: s.takeReply(), First: first}, nil)
			}
		}
	}
}

// subscription is a payload whose request is made anew for each opening, and whose replies are frames.
type subscription[Req, Frame any] struct {
	Subscription[Req, Frame]
	typed[Req, Frame]
}

func (s *subscription[Req, Frame]) prepare(ctx context.Context, c *Client, method string) (engine.Request, error) {
	if s.Request == nil {
		return engine.Request{}, badArgument(method, errors.New("the Subscription's Request is nil"))
	}
	if s.Heartbeat < 0 {
		return engine.Request{}, badArgument(method, fmt.Errorf("the Subscription's Heartbeat is negative (%v)", s.Heartbeat))
	}
	request, err := s.typed.prepare(ctx, c, method, rpc.KindRead)
	request.Heartbeat = s.Heartbeat
	if err == nil && !c.spec.TypedStreams {
		err = badArgument(method, fmt.Errorf("%w: the %s dialect has no streams", rpc.ErrUnknownMethod, c.spec.Name))
	}
	s.exchange.payload, s.exchange.mode, s.exchange.denied = s, liveness.Subscription, s.Denied
	return request, err
}

// encode leaves AllowStale as the request has it: a stream's denial is put to the leader by Denied.
func (s *subscription[Req, Frame]) encode(dst []byte, _ time.Duration, _ bool, identity query.Identity) ([]byte, error) {
	s.req = s.Request()
	return s.typed.encode(dst, 0, true, identity)
}

// failureFrame is the server's text from a frame that ends the stream. The attempt makes an error of it.
type failureFrame string

func (failureFrame) Error() string { return "the server ended the stream" }

func (s *subscription[Req, Frame]) decode(_ context.Context, _ *attempt, body codec.Value) (engine.Reply, error) {
	frame := new(Frame)
	if err := codec.Decode(body.WithMaxDecoded(s.exchange.client.config.MaxDecodedBytes), frame); err != nil {
		return engine.Reply{}, fmt.Errorf("cannot decode a frame: %w", withLimitsName(err))
	}
	if s.Failure != nil {
		if message := s.Failure(frame); message != "" {
			return engine.Reply{}, failureFrame(message)
		}
	}
	s.reply, s.exchange.retries = frame, authRetries{}
	return engine.Reply{}, nil
}
