package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/internal/requestid"
	"github.com/punctual/punctual/internal/testhook"
	"github.com/punctual/punctual/rpc"
)

type routeKey struct {
	streamType byte
	method     string
}

// route is a handler with its types hidden.
type route struct {
	info  CallInfo
	serve func(context.Context, *call) error
	send  func(c *call, reply any) error // nil for a stream

	lastLarge atomic.Int64 // the size of the last reply that was large
}

// Handle mounts the handler of a method; the server may be serving already. It panics if the
// method already has a handler.
//
// Handlers run concurrently. The context ends when the client cancels the call, its connection
// is lost, or a write expires. A write that has expired does not reach its handler. A nil reply is sent as an empty one. A panic fails the call; its value
// goes to [Config].Logger, and not to the client.
//
// The client receives an error's text. If the error wraps one of package rpc's or an [rpc.Code], so
// does the client's. A text that is exactly one of the dialect's own, such as "No cluster leader", is
// treated as if Nomad or Consul had sent it. A longer text that starts with the same words has
// the same class, but never proves that a write was not applied. Use [Refuse] for that.
func Handle[Req, Reply any](s *Server, method rpc.Method[Req, Reply], handler func(context.Context, *Req) (*Reply, error)) {
	var meta *misfit.Layout
	if method.Kind() == rpc.KindQuery {
		meta = misfit.MetaOf[Reply]()
	}
	s.mount(handler != nil, callRoute(method, handler, func(c *call, reply *Reply) error { return send(c, reply, meta) }))
}

// callRoute serves a method with a handler whose result send turns into the reply.
func callRoute[Req, Reply, Result any](method rpc.Method[Req, Reply], handler func(context.Context, *Req) (*Result, error), send func(*call, *Result) error) *route {
	var options *misfit.Layout
	if method.Kind() == rpc.KindQuery {
		options = misfit.OptionsOf[Req]()
	}
	serve := func(ctx context.Context, c *call) error {
		req, err := decodeRequest[Req](c, options)
		if err != nil {
			return err
		}
		if c.peer.hook != nil { // other calls need no closure
			return c.runHooked(ctx, req, func(ctx context.Context) error { return invoke(ctx, c, handler, req) })
		}
		return invoke(ctx, c, handler, req)
	}
	return &route{
		info: CallInfo{Method: method.Name(), Kind: method.Kind()}, serve: serve,
		send: func(c *call, reply any) error { return send(c, reply.(*Result)) },
	}
}

func invoke[Req, Reply any](ctx context.Context, c *call, handler func(context.Context, *Req) (*Reply, error), req *Req) error {
	if c.expired() {
		return errExpired
	}
	if id := RequestID(ctx); id != "" {
		return invokeIdempotent(ctx, c, id, handler, req)
	}
	return c.keep(handler(ctx, req))
}

// invokeIdempotent ties the handler's own idempotent writes to its request.
func invokeIdempotent[Req, Reply any](ctx context.Context, c *call, id string, handler func(context.Context, *Req) (*Reply, error), req *Req) error {
	encoded, _ := codec.Append(nil, req) // a request that cannot be encoded cannot be passed on either
	ctx, done := requestid.Handling(ctx, id, requestid.WriteOf(c.info.Method, encoded))
	defer done()
	return c.keep(handler(ctx, req))
}

// keep takes what a handler returns.
func (c *call) keep(reply any, err error) error {
	if err == nil {
		c.reply, c.handled = reply, true
	}
	return err
}

// runHooked lets a test cluster step in, if there is one.
func (c *call) runHooked(ctx context.Context, req any, handler func(context.Context) error) error {
	if c.peer.hook == nil {
		return handler(ctx)
	}
	return c.peer.hook.AroundHandler(ctx, testhook.Call{Method: c.info.Method, Kind: c.info.Kind, Stream: c.info.Stream, Request: req}, handler)
}

func (s *Server) mount(hasHandler bool, r *route) {
	s.mu.Lock()
	defer s.mu.Unlock()
	method := r.info.Method
	key := routeKey{dialect.CallStream, method}
	if r.info.Stream {
		key.streamType = dialect.FrameStream
	}
	routes := maps.Clone(*s.routes.Load())
	switch {
	case !hasHandler:
		panic(fmt.Sprintf("server: the handler of %s is nil", method))
	case routes[key] != nil:
		panic(fmt.Sprintf("server: %s has a handler already", method))
	}
	r.info.Mounted, r.info.Status = true, s.spec.IsStatus(method)
	routes[key] = r
	s.routes.Store(&routes)
}

func decodeRequest[Req any](c *call, options *misfit.Layout) (*Req, error) {
	defer c.stream.Release()
	req, body := new(Req), c.body
	c.body = codec.Value{}
	options.Fill(body, req)
	switch err := codec.Decode(body.WithMaxDecoded(c.server.config.MaxDecodedBytes), req); {
	case errors.Is(err, codec.ErrTooLarge):
		return nil, Refuse(fmt.Errorf("cannot decode the request: %w; see server.Config.MaxDecodedBytes", err))
	case err != nil:
		return nil, Refuse(fmt.Errorf("cannot decode the request: %w", err))
	}
	return req, nil
}
