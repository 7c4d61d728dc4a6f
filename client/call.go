package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// Call sends req and returns the reply. It never changes req. Its error is an [*rpc.Error].
//
// A query with a MinQueryIndex is a poll. It returns as soon as the index is
// passed, or else with a server's unchanged reply at its deadline, TimeToBlock from
// now. Failures on the way are retried with the wait that remains. If no server
// answers within [Config].Grace after the deadline, the error is [rpc.ErrUnavailable].
// A reply with a lower index than was sent has been confirmed by the leader.
//
// Any other call is retried for up to [Config].Timeout; a write only if it
// certainly was not applied, or is [rpc.Idempotent]. [rpc.OutcomeOf] tells what became of one that failed.
//
// The context ends the call at once, but its deadline never stands in for the poll's.
func Call[Req, Reply any](ctx context.Context, c *Client, method rpc.Method[Req, Reply], req Req) (*Reply, error) {
	if method == nil {
		return nil, badArgument("", errors.New("the method is nil"))
	}
	var call struct { // one allocation for both
		engine.Call
		typed[Req, Reply]
	}
	call.req = req
	request, err := call.prepare(ctx, c, method.Name(), method.Kind())
	if err != nil {
		return nil, err
	}
	if err := call.Do(ctx, c.engine, &request, &call.exchange); err != nil {
		return nil, err
	}
	return call.reply, nil
}

// prepare checks the arguments, and describes the request to the engine.
func (t *typed[Req, Reply]) prepare(ctx context.Context, c *Client, method string, kind rpc.Kind) (engine.Request, error) {
	request := engine.Request{Method: method, Kind: kind}
	if err := checkArguments(ctx, c, method); err != nil {
		return request, err
	}
	t.copy = t.req
	req := any(&t.copy)
	if blocking, ok := req.(query.Blocking); ok {
		options := blocking.QueryOptions()
		if options.MaxQueryTime < 0 {
			return request, badArgument(method, fmt.Errorf("the request's MaxQueryTime is negative (%v)", options.MaxQueryTime))
		}
		request.Index, request.Stale = options.MinQueryIndex, options.AllowStale
	}
	if kind == rpc.KindQuery {
		request.Reread = slices.Contains(c.spec.RereadAfterWait, method)
		if request.Wait = req.(query.Request).TimeToBlock(); request.Wait < 0 {
			return request, badArgument(method, fmt.Errorf("the request's TimeToBlock is negative (%v)", request.Wait))
		}
	}
	_, identified := req.(query.Identified)
	t.exchange = exchange{}
	x := &t.exchange
	x.client, x.payload, x.method, x.mode, x.identified = c, t, method, modeOf(kind), identified
	if x.mode != liveness.Read {
		if err := x.beginWrite(ctx); err != nil {
			return request, badArgument(method, err)
		}
	}
	return request, nil
}

func modeOf(kind rpc.Kind) liveness.Mode {
	switch kind {
	case rpc.KindWrite:
		return liveness.Write
	case rpc.KindIdempotent:
		return liveness.IdempotentWrite
	default:
		return liveness.Read
	}
}

func checkArguments(ctx context.Context, c *Client, method string) error {
	switch {
	case method == "":
		return badArgument(method, errors.New("the method was not declared by package rpc"))
	case ctx == nil:
		return badArgument(method, errors.New("the context (ctx) is nil"))
	case c == nil || c.spec == nil:
		return badArgument(method, errors.New("the client is nil, or was not made by client.New"))
	}
	options := engine.OptionsOf(ctx)
	if options.Timeout < 0 {
		return badArgument(method, fmt.Errorf("CallOptions.Timeout is negative (%v)", options.Timeout))
	}
	if err := header.CheckMetadata(options.Metadata); err != nil {
		return badArgument(method, err)
	}
	return nil
}

func badArgument(method string, cause error) error {
	return &rpc.Error{Method: method, Outcome: rpc.NotApplied, Cause: cause}
}
