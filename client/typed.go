package client

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/query"
)

// payload is a call's request and reply, with their types hidden.
type payload interface {
	// encode appends the request as one attempt should send it.
	encode(dst []byte, wait time.Duration, stale bool, identity query.Identity) ([]byte, error)
	// decode keeps the reply, and returns its Meta if it has one.
	decode(ctx context.Context, body codec.Value) (*query.Meta, error)
}

// typed is the payload of a call. Nothing beneath it has type parameters.
type typed[Req, Reply any] struct {
	exchange exchange
	req      Req
	copy     Req // the current attempt's
	reply    *Reply
}

func (t *typed[Req, Reply]) encode(dst []byte, wait time.Duration, stale bool, identity query.Identity) ([]byte, error) {
	t.copy = t.req
	// The declaration has had the compiler check this assertion.
	req := any(&t.copy).(query.Request)
	req.SetTimeToBlock(wait)
	if blocking, ok := req.(query.Blocking); ok && !stale {
		blocking.QueryOptions().AllowStale = false
	}
	if identified, ok := req.(query.Identified); ok {
		identified.SetIdentity(identity)
	}
	return codec.Append(dst, &t.copy)
}

func (t *typed[Req, Reply]) decode(ctx context.Context, body codec.Value) (*query.Meta, error) {
	reply := new(Reply) // a fresh one, or fields of an earlier reply would survive
	var err error
	if body.Len() > transport.PooledBytes && ctx.Done() != nil {
		err = decodeCancellably(ctx, body, reply)
	} else {
		err = codec.Decode(body, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decode the reply: %w", err)
	}
	t.reply = reply
	if withMeta, ok := any(reply).(query.Reply); ok {
		return withMeta.QueryMeta(), nil
	}
	return nil, nil
}

// takeReply hands the reply over, so that a watch or a subscription that waits holds no data.
func (t *typed[Req, Reply]) takeReply() *Reply {
	reply := t.reply
	t.reply = nil
	return reply
}

// decodeCancellably lets the context end a call while a large reply is decoded. The
// goroutine does no I/O, and its bytes are too many to be pooled and reused.
func decodeCancellably[Reply any](ctx context.Context, body codec.Value, reply *Reply) error {
	decoded := make(chan error, 1)
	go func() { decoded <- codec.Decode(body, reply) }()
	select {
	case err := <-decoded:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
