package server

import (
	"context"
	"errors"

	"github.com/punctual/punctual/rpc"
)

// Interceptor runs around a call or a stream. It calls next at most once, before it returns, with ctx or a
// child of it. The client gets the error that it returns; the reply is sent only after that.
// An error that it returns without having called next counts as one from [Refuse].
//
// It also runs for a call that reaches no handler, such as one that has an unknown method, cannot be
// decoded or is over MaxCalls. Then next returns the reason.
type Interceptor func(ctx context.Context, call CallInfo, next func(context.Context) error) error

// CallInfo describes a call to an [Interceptor].
type CallInfo struct {
	// Method is whatever the client sent, unless Mounted is set.
	Method  string
	Mounted bool
	// Kind is rpc.KindRead for a stream, and for a method that is not mounted.
	Kind   rpc.Kind
	Stream bool
	// Status marks a method such as Status.Leader, which clients call by themselves, with no metadata.
	// They leave a server that fails it.
	Status bool
}

var (
	errNextTwice = errors.New("an interceptor called next twice")
	errNoReply   = errors.New("an interceptor returned nil, although the call had failed or had not been made")
)

// intercept runs the interceptors, and within them the handler.
func (c *call) intercept(ctx context.Context, interceptors []Interceptor) error {
	if len(interceptors) == 0 {
		return c.handle(ctx)
	}
	called, failed := false, true
	err := interceptors[0](ctx, c.info, func(ctx context.Context) error {
		if called {
			return errNextTwice
		}
		called = true
		err := c.intercept(ctx, interceptors[1:])
		failed = err != nil
		return err
	})
	if err == nil && failed {
		err = errNoReply // an empty reply would pass for an answer
	}
	if !called {
		return Refuse(err)
	}
	return err
}
