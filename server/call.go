package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// emptyMap is the body that follows an error.
const emptyMap = 0x80

// maxStatusCalls is how many status calls a connection may have outside MaxCalls. A client whose
// leader check is refused cannot tell that its polls are parked on a server that has lost its leader.
const maxStatusCalls = 16

var (
	errTooManyCalls = Refuse(fmt.Errorf("the server has too many calls in flight: %w", rpc.ErrRateLimited))
	errPanicked     = errors.New("the handler panicked; the cause went to server.Config.Logger")
)

// call is the request that a stream is carrying.
type call struct {
	server     *Server
	peer       *peer
	stream     *transport.Stream
	ctx        context.Context
	streamType byte

	seq      uint64
	method   []byte
	route    *route // nil for an unknown method
	answered bool   // a reply, or a frame, has been written
	headers  bool   // the client has asked for a header before each frame
	broken   bool   // the stream can carry nothing more
}

func (s *Server) serveStream(p *peer, stream *transport.Stream) {
	defer stream.Close()
	streamType, err := stream.ReadType()
	if err != nil || streamType != dialect.CallStream && streamType != dialect.FrameStream {
		return
	}
	c := &call{server: s, peer: p, stream: stream, streamType: streamType, ctx: context.WithValue(stream.Context(), serverKey{}, s)}
	c.serveNext()
	for !c.broken && streamType == dialect.CallStream { // a stream of frames carries one request
		c.answered = false
		c.serveNext()
	}
}

func (c *call) serveNext() {
	head, err := c.stream.ReadHeader()
	if err != nil {
		c.broken = true
		if errors.Is(err, rpc.ErrMalformed) || errors.Is(err, rpc.ErrTooLarge) {
			c.seq, c.method = c.seq+1, nil // the number that a client would have used
			c.fail(c.formatError(Refuse(fmt.Errorf("cannot read the header: %w", err))))
		}
		return
	}
	c.route = (*c.server.routes.Load())[routeKey{c.streamType, string(head.Method)}]
	c.seq, c.headers = head.Seq, head.Headers && c.streamType == dialect.FrameStream
	if c.route != nil {
		c.method = c.route.method
	} else {
		c.method = bytes.Clone(head.Method)
	}

	c.peer.calls.Add(1)
	defer c.peer.calls.Add(-1)
	body, err := c.stream.ReadBody(c.server.config.MaxRequestBytes)
	switch {
	case err != nil:
		c.broken = true
		c.fail(c.formatError(Refuse(fmt.Errorf("cannot read the request: %w", err))))
	case c.route == nil:
		c.fail(fmt.Sprintf("rpc: can't find method %.200s", c.method))
	case c.server.stopping.Err() != nil:
		c.fail(c.formatError(Refuse(errShuttingDown)))
	default:
		if failure := c.run(body); failure != "" && (!c.answered || c.headers && !c.broken) {
			c.fail(failure)
		}
	}
}

// run calls the handler. It returns the error as text, so that a panic in an Error method is
// recovered here too.
func (c *call) run(body codec.Value) (failure string) {
	count := c.admit()
	if count == nil {
		return c.formatError(errTooManyCalls)
	}
	defer count.Add(-1)
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer func() {
		if value := recover(); value != nil {
			failure = c.formatError(c.logPanic(value))
		}
	}()
	if err := c.route.serve(ctx, c, body); err != nil {
		return c.formatError(err)
	}
	return ""
}

// logPanic returns the error that the client gets instead of the value, which may hold a secret.
func (c *call) logPanic(value any) error {
	c.server.config.Logger.Error("handler panicked", "method", string(c.method), "error", text.Escape(fmt.Sprint(value)), "stack", string(debug.Stack()))
	return errPanicked
}

// admit adds the call to a count of calls in flight, and returns that count. It returns nil if there is no room.
func (c *call) admit() *atomic.Int64 {
	switch {
	case c.route.status && addUpTo(&c.peer.statusCalls, maxStatusCalls):
		return &c.peer.statusCalls
	case addUpTo(&c.server.calls, c.server.config.MaxCalls):
		return &c.server.calls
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

func (c *call) formatError(err error) string {
	return c.server.spec.FormatError(err, errors.As(err, new(refusal)))
}

// startReply returns a buffer with the header that must precede the next body, if any must.
func (c *call) startReply(failure string) *transport.Buffer {
	buf := transport.NewBuffer()
	switch {
	case c.streamType == dialect.CallStream:
		buf.Bytes = header.AppendReply(buf.Bytes, c.seq, c.method, failure)
	case !c.answered:
		buf.Bytes = header.AppendStreamAck(buf.Bytes, failure, c.headers)
	case c.headers:
		buf.Bytes = header.AppendFrame(buf.Bytes, failure)
	}
	return buf
}

func (c *call) fail(failure string) {
	c.stream.Release()
	buf := c.startReply(failure)
	defer buf.Free()
	if c.streamType == dialect.CallStream {
		buf.Bytes = append(buf.Bytes, emptyMap)
	}
	_ = c.write(buf) // there is nobody else to tell
}
