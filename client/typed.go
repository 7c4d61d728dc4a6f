package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/query"
)

// payload is a call's request and reply, with their types hidden.
type payload interface {
	// encode appends the request as one attempt should send it.
	encode(dst []byte, wait time.Duration, stale bool, identity query.Identity) ([]byte, error)
	// encodeAsGiven returns the request with no identity or wait of the client's.
	encodeAsGiven() ([]byte, error)
	// base returns the contents that a topic may send a difference from, or nil.
	base() *base
	// decode keeps the reply that an attempt got.
	decode(ctx context.Context, a *attempt, body codec.Value) (engine.Reply, error)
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
	before := req.TimeToBlock()
	req.SetTimeToBlock(wait)
	if blocking, ok := req.(query.Blocking); ok && !stale {
		blocking.QueryOptions().AllowStale = false
	}
	if identified, ok := req.(query.Identified); ok {
		identified.SetIdentity(identity)
	}
	encoded, err := codec.Append(dst, &t.copy)
	if err != nil {
		return nil, err
	}
	faults := misfit.RequestOf[Req]()
	if err := faults.CheckIdentity(req, encoded[len(dst):], identity, t.exchange.client.config.Identity != nil); err != nil {
		return nil, err
	}
	if _, isQuery := any(t.reply).(query.Reply); !isQuery {
		return encoded, nil
	}
	if err := faults.CheckWait(req, before, wait); err != nil {
		return nil, err
	}
	if before > 0 {
		if err := misfit.MetaOf[Reply]().CheckIndex(); err != nil {
			return nil, err
		}
	}
	return misfit.OptionsOf[Req]().Complete(encoded, len(dst), req)
}

func (t *typed[Req, Reply]) encodeAsGiven() ([]byte, error) { return codec.Append(nil, &t.req) }

func (t *typed[Req, Reply]) base() *base { return nil }

func (t *typed[Req, Reply]) decode(ctx context.Context, _ *attempt, body codec.Value) (engine.Reply, error) {
	return t.decodeWith(ctx, body, nil)
}

// A replyDecoder that is nil stands for [codec.Decode], which as a value would cost each call an allocation.
type replyDecoder[Reply any] func(codec.Value, *Reply) error

func (decode replyDecoder[Reply]) run(body codec.Value, reply *Reply) error {
	if decode == nil {
		return codec.Decode(body, reply)
	}
	return decode(body, reply)
}

func (t *typed[Req, Reply]) decodeWith(ctx context.Context, body codec.Value, decode replyDecoder[Reply]) (engine.Reply, error) {
	reply := new(Reply) // a fresh one, or fields of an earlier reply would survive
	misfit.MetaOf[Reply]().Fill(body, reply)
	body = body.WithMaxDecoded(t.exchange.client.config.MaxDecodedBytes)
	var err error
	if body.Len() > transport.LargeBytes && ctx.Done() != nil {
		err = decodeCancellably(ctx, body, reply, decode)
	} else {
		err = decode.run(body, reply)
	}
	if err != nil {
		return engine.Reply{}, fmt.Errorf("cannot decode the reply: %w", withLimitsName(err))
	}
	t.reply = reply
	taken := engine.Reply{Size: body.Len()}
	if withMeta, ok := any(reply).(query.Reply); ok {
		taken.Meta = withMeta.QueryMeta()
	}
	return taken, nil
}

// withLimitsName says how to lift the limit that a decoding error is about, if it is about one.
func withLimitsName(err error) error {
	if errors.Is(err, codec.ErrTooLarge) {
		return fmt.Errorf("%w; see client.Config.MaxDecodedBytes", err)
	}
	return err
}

// takeReply hands the reply over, so that a watch or a subscription that waits holds no data.
func (t *typed[Req, Reply]) takeReply() *Reply {
	reply := t.reply
	t.reply = nil
	return reply
}

// decodeCancellably lets the context end a call while a large reply is decoded. The
// goroutine does no I/O.
func decodeCancellably[Reply any](ctx context.Context, body codec.Value, reply *Reply, decode replyDecoder[Reply]) error {
	decoded := make(chan error, 1)
	go func() { decoded <- decode.run(body, reply) }()
	select {
	case err := <-decoded:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
