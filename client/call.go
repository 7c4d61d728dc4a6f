package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// Call sends req and returns the reply. It never changes req. Its error is an [*rpc.Error].
//
// A query with a MinQueryIndex is a poll. It returns as soon as the index is
// passed, or else with a server's unchanged reply at its deadline, TimeToBlock from
// now. Failures on the way are retried with the wait that remains. If no server
// answers within [Config].Grace after the deadline, the error is [rpc.ErrUnavailable].
// A reply with a lower index than was sent means that the leader confirmed a restore or a rebuild.
//
// Any other call is retried for up to [Config].Timeout; a write only with proof
// that it was not applied. [rpc.OutcomeOf] tells what became of one that failed.
//
// The context ends the call at once, but its deadline never stands in for the poll's.
func Call[Req, Reply any](ctx context.Context, c *Client, method rpc.Method[Req, Reply], req Req) (*Reply, error) {
	if method == nil {
		return nil, badArgument("", errors.New("the method is nil"))
	}
	t := &typedCall[Req, Reply]{req: req}
	if err := t.prepare(ctx, c, method.Name(), method.Kind()); err != nil {
		return nil, err
	}
	if err := t.run(); err != nil {
		return nil, err
	}
	return t.reply, nil
}

// payload is a call's request and reply, with their types hidden.
type payload interface {
	// encode appends the request as the attempt should send it.
	encode(dst []byte, a *attempt) ([]byte, error)
	// decode keeps the reply, and returns its Meta if it has one.
	decode(ctx context.Context, body codec.Value) (*query.Meta, error)
}

// typedCall is where type parameters stop.
type typedCall[Req, Reply any] struct {
	call
	req   Req
	copy  Req // the current attempt's
	reply *Reply
	// reopen, in a subscription, gives each attempt's request.
	reopen func() Req
}

// prepare checks the arguments, and fixes the deadline.
func (t *typedCall[Req, Reply]) prepare(ctx context.Context, c *Client, method string, kind rpc.Kind) error {
	if err := checkArguments(ctx, c, method); err != nil {
		return err
	}
	t.call = call{client: c, pool: c.pool, caller: ctx, ctx: ctx, method: method, kind: kind, payload: t, outcome: rpc.NotApplied}
	t.copy = t.req
	req := any(&t.copy)
	_, t.identified = req.(query.Identified)
	if blocking, ok := req.(query.Blocking); ok {
		options := blocking.QueryOptions()
		if options.MaxQueryTime < 0 {
			return badArgument(method, fmt.Errorf("the request's MaxQueryTime is negative (%v)", options.MaxQueryTime))
		}
		t.floor, t.stale = options.MinQueryIndex, options.AllowStale
	}
	var wait time.Duration
	if kind == rpc.KindQuery {
		if wait = req.(query.Request).TimeToBlock(); wait < 0 {
			return badArgument(method, fmt.Errorf("the request's TimeToBlock is negative (%v)", wait))
		}
	}
	t.begin(wait)
	return nil
}

func checkArguments(ctx context.Context, c *Client, method string) error {
	switch {
	case method == "":
		return badArgument(method, errors.New("the method was not declared by package rpc"))
	case ctx == nil:
		return badArgument(method, errors.New("the context (ctx) is nil"))
	case c == nil || c.pool == nil:
		return badArgument(method, errors.New("the client is nil, or was not made by client.New"))
	}
	return nil
}

func badArgument(method string, cause error) error {
	return &rpc.Error{Method: method, Outcome: rpc.NotApplied, Cause: cause}
}

func (t *typedCall[Req, Reply]) encode(dst []byte, a *attempt) ([]byte, error) {
	if t.reopen != nil {
		t.req = t.reopen()
	}
	t.copy = t.req
	// The declaration has had the compiler check this assertion.
	req := any(&t.copy).(query.Request)
	req.SetTimeToBlock(a.wait)
	if t.stale && !a.stale {
		req.(query.Blocking).QueryOptions().AllowStale = false
	}
	if t.identified {
		req.(query.Identified).SetIdentity(a.identity)
	}
	return codec.Append(dst, &t.copy)
}

func (t *typedCall[Req, Reply]) decode(ctx context.Context, body codec.Value) (*query.Meta, error) {
	reply := new(Reply) // a fresh one, or fields of an earlier reply would survive
	var err error
	if body.Len() > transport.PooledBytes && ctx.Done() != nil {
		err = decodeAside(ctx, body, reply)
	} else {
		err = codec.Decode(body, reply)
	}
	if err != nil {
		return nil, err
	}
	t.reply = reply
	if withMeta, ok := any(reply).(query.Reply); ok {
		return withMeta.QueryMeta(), nil
	}
	return nil, nil
}

// decodeAside lets the context end a call while a large reply is decoded. The
// goroutine does no I/O, and its bytes are too many to be pooled and reused.
func decodeAside[Reply any](ctx context.Context, body codec.Value, reply *Reply) error {
	decoded := make(chan error, 1)
	go func() { decoded <- codec.Decode(body, reply) }()
	select {
	case err := <-decoded:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
