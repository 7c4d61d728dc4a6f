package server

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/diff"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// maxStatusCalls is how many status calls a connection may have outside MaxCalls. A client whose
// leader check is refused cannot tell that its polls are parked on a server that has lost its leader.
const maxStatusCalls = 16

var (
	errTooManyCalls = Refuse(fmt.Errorf("the server has too many calls in flight: %w", rpc.ErrRateLimited))
	errPanicked     = errors.New("the handler panicked; the cause went to server.Config.Logger")
)

// call is a stream, and the request that it is carrying.
type call struct {
	server     *Server
	peer       *peer
	stream     *transport.Stream
	ctx        context.Context
	streamType byte
	broken     bool // the stream can carry nothing more
	seq        uint64

	request
}

type request struct {
	info    CallInfo
	route   *route // nil for an unknown method
	body    codec.Value
	expiry  time.Time // of a write; zero for none
	base    uint64    // the digest of the contents that a watch holds
	refusal error     // why it must not reach the handler

	reply    any  // of a handler that has succeeded, until it is encoded
	handled  bool // the handler has succeeded
	answered bool // a reply, or a frame, has been written
	headers  bool // the client has asked for a header before each frame
	finished bool // the handler has returned FinishStream

	// Of a topic's reply.
	version    diff.Version
	difference bool
}

func (s *Server) serveStream(p *peer, stream *transport.Stream) {
	defer stream.Close()
	streamType, err := stream.ReadType()
	if err != nil || streamType != dialect.CallStream && streamType != dialect.FrameStream {
		return
	}
	c := &call{server: s, peer: p, stream: stream, streamType: streamType, ctx: context.WithValue(stream.Context(), peerKey{}, p)}
	c.serveNext()
	for !c.broken && streamType == dialect.CallStream { // a stream of frames carries one request
		c.serveNext()
	}
}

func (c *call) serveNext() {
	c.request = request{}
	ctx := c.readHeader()
	if ctx == nil {
		return
	}
	c.peer.calls.Add(1)
	defer c.peer.calls.Add(-1)
	if c.refusal == nil {
		c.refusal = c.readBody()
	}
	if f := c.run(ctx); (f.text != "" || c.finished) && (!c.answered || c.headers && !c.broken) {
		c.end(f)
	}
}

// readHeader returns the request's context, or nil if the stream has ended.
func (c *call) readHeader() context.Context {
	head, err := c.stream.ReadHeader()
	if err != nil {
		c.broken = true
		if !errors.Is(err, rpc.ErrMalformed) && !errors.Is(err, rpc.ErrTooLarge) {
			return nil
		}
		head = header.Header{Seq: c.seq + 1} // the number that a client would have used
		c.refusal = Refuse(fmt.Errorf("cannot read the header: %w", err))
	}
	isStream := c.streamType == dialect.FrameStream
	c.seq, c.headers, c.base = head.Seq, head.Headers && isStream, head.Base
	if c.route = (*c.server.routes.Load())[routeKey{c.streamType, string(head.Method)}]; c.route != nil {
		c.info = c.route.info
	} else {
		method := fmt.Sprintf("%.200s", head.Method)
		c.info = CallInfo{Method: method, Kind: rpc.KindRead, Stream: isStream, Status: c.server.spec.IsStatus(method)}
	}

	ctx := c.ctx
	if head.Metadata != nil {
		ctx = context.WithValue(ctx, metadataKey{}, head.Metadata)
	}
	if head.RequestID != "" {
		ctx = context.WithValue(ctx, requestIDKey{}, head.RequestID)
	}
	if head.Expiry != 0 {
		c.expiry = c.peer.TimeOf(head.Expiry)
	}
	return ctx
}

// readBody returns the reason to refuse the request, if there is one.
func (c *call) readBody() (err error) {
	switch c.body, err = c.stream.ReadBody(c.server.config.MaxRequestBytes); {
	case err != nil:
		c.broken = true
		return Refuse(fmt.Errorf("cannot read the request: %w", err))
	case c.route == nil:
		return Refuse(unknownMethod(c.info.Method))
	case c.peer.serving.Err() != nil:
		return Refuse(errShuttingDown)
	default:
		return nil
	}
}

// run calls the interceptors and the handler, and sends the reply. It returns the error
// as text, so that a panic in an Error method is recovered here too.
func (c *call) run(ctx context.Context) (f failure) {
	if count := c.admit(); count != nil {
		defer count.Add(-1)
	}
	var cancel context.CancelFunc
	if c.expiry.IsZero() {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithDeadline(ctx, c.expiry)
	}
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			f = c.describe(c.logPanic(value))
		}
	}()
	err := c.intercept(ctx, c.server.config.Interceptors)
	if reply := c.reply; err == nil && c.handled {
		c.reply = nil // or a slow client would keep it
		err = c.route.send(c, reply)
	}
	if err != nil {
		return c.describe(c.afterExpiry(err))
	}
	return failure{}
}

// handle is what the last interceptor's next does.
func (c *call) handle(ctx context.Context) error {
	if c.refusal != nil {
		return c.refusal
	}
	err := c.route.serve(ctx, c)
	if err != nil && c.peer.serving.Err() != nil && !errors.Is(err, rpc.ErrUnavailable) &&
		(c.info.Kind == rpc.KindRead || c.info.Kind == rpc.KindQuery || errors.Is(err, context.Canceled)) {
		return errShuttingDown // most likely UntilShutdown ended its wait
	}
	return err
}

// logPanic returns the error that the client gets instead of the value, which may hold a secret.
func (c *call) logPanic(value any) error {
	c.server.config.Logger.Error("handler panicked", "method", text.Escape(c.info.Method), "error", text.Escape(fmt.Sprint(value)), "stack", string(debug.Stack()))
	return errPanicked
}

// admit adds the call to a count of calls in flight, and returns that count. It returns nil if the call is refused.
func (c *call) admit() *atomic.Int64 {
	switch {
	case c.refusal != nil:
	case c.info.Status && addUpTo(&c.peer.statusCalls, maxStatusCalls):
		return &c.peer.statusCalls
	case addUpTo(&c.server.calls, c.server.config.MaxCalls):
		return &c.server.calls
	default:
		c.refusal = errTooManyCalls
	}
	return nil
}

func addUpTo(count *atomic.Int64, limit int) bool {
	if count.Add(1) > int64(limit) {
		count.Add(-1)
		return false
	}
	return true
}
