package server

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/rpc"
)

type routeKey struct {
	streamType byte
	method     string
}

// route is a handler with its types hidden.
type route struct {
	method []byte
	status bool // clients call it by themselves, to learn about the server
	serve  func(context.Context, *call, codec.Value) error
}

// Handle mounts the handler of a method; the server may be serving already. It panics if the
// method already has a handler.
//
// Handlers run concurrently. The context ends when the client cancels the call or its
// connection is lost. A nil reply is sent as an empty one. A panic fails the call; its value
// goes to [Config].Logger, and not to the client.
//
// The client receives an error's text. If the error wraps one of package rpc's, so does the
// client's. A text that is exactly one of the dialect's own, such as "No cluster leader", is
// treated as if Nomad or Consul had sent it. A longer text that starts with the same words has
// the same class, but never proves that a write was not applied. Use [Refuse] for that.
func Handle[Req, Reply any](s *Server, method rpc.Method[Req, Reply], handler func(context.Context, *Req) (*Reply, error)) {
	var options, meta *misfit.Layout
	if method.Kind() == rpc.KindQuery {
		options, meta = misfit.OptionsOf[Req](), misfit.MetaOf[Reply]()
	}
	s.mount(dialect.CallStream, method.Name(), handler != nil, func(ctx context.Context, c *call, body codec.Value) error {
		req, err := decodeRequest[Req](c, body, options)
		if err != nil {
			return err
		}
		reply, err := handler(ctx, req)
		if err != nil {
			return err
		}
		return send(c, reply, meta)
	})
}

// HandleStream mounts the handler of a streaming method, as [Handle] does. The
// handler calls send for each frame, from one goroutine at a time, and the stream
// ends when it returns. The client opens the stream again after nil, or an error that it would
// retry in a call; it yields any other error. A client of the first release gets an error only
// if no frame came before it.
func HandleStream[Req, Frame any](s *Server, method rpc.StreamMethod[Req, Frame], handler func(ctx context.Context, req *Req, send func(*Frame) error) error) {
	s.mount(dialect.FrameStream, method.Name(), handler != nil, func(ctx context.Context, c *call, body codec.Value) error {
		req, err := decodeRequest[Req](c, body, nil)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		err = handler(ctx, req, func(frame *Frame) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return send(c, frame, nil)
		})
		if s.stopping.Err() != nil {
			return errShuttingDown
		}
		return err
	})
}

func (s *Server) mount(streamType byte, method string, hasHandler bool, serve func(context.Context, *call, codec.Value) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := routeKey{streamType, method}
	routes := maps.Clone(*s.routes.Load())
	switch {
	case !hasHandler:
		panic(fmt.Sprintf("server: the handler of %s is nil", method))
	case routes[key] != nil:
		panic(fmt.Sprintf("server: %s has a handler already", method))
	}
	routes[key] = &route{method: []byte(method), status: s.spec.IsStatus(method), serve: serve}
	s.routes.Store(&routes)
}

func decodeRequest[Req any](c *call, body codec.Value, options *misfit.Layout) (*Req, error) {
	defer c.stream.Release()
	req := new(Req)
	options.Fill(body, req)
	switch err := codec.Decode(body.WithMaxDecoded(c.server.config.MaxDecodedBytes), req); {
	case errors.Is(err, codec.ErrTooLarge):
		return nil, Refuse(fmt.Errorf("cannot decode the request: %w; see server.Config.MaxDecodedBytes", err))
	case err != nil:
		return nil, Refuse(fmt.Errorf("cannot decode the request: %w", err))
	}
	return req, nil
}
