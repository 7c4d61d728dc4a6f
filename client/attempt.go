package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// attempt is the [engine.Attempt] of a msgpack call.
type attempt struct {
	exchange *exchange
	conn     *transport.Conn
	round    *engine.Round
	wire     transport.Exchange
	envelope *header.Envelope // nil unless it has one
	identity query.Identity
	named    *named
	base     *base // that its request has named
	body     codec.Value

	refused    bool
	noRegion   bool // the server does not know the request's region
	ownsRegion bool // the region is the client's choice, not that of Config.Identity
}

func (a *attempt) LongestWait() time.Duration { return 0 }

// Send has its steps in functions of their own, since encoding sets the size of a parked poll's stack.
func (a *attempt) Send(ctx context.Context, wait time.Duration, stale bool) (string, error) {
	request := a.wire.Request(a.exchange.method, a.envelope)
	defer request.Free()
	if err := a.complete(request, wait, stale); err != nil {
		return "", err
	}
	return a.named.region, a.write(ctx, request, wait > 0 || a.exchange.mode == liveness.Subscription)
}

func (a *attempt) write(ctx context.Context, request *transport.Buffer, parks bool) error {
	err := a.wire.Send(ctx, request.Bytes, a.named.region, &liveness.Wait{Until: a.round.End(), Limit: a.round.Limit()})
	if err == nil && parks {
		a.wire.Park()
	}
	return err
}

// complete appends the request's body to its header.
func (a *attempt) complete(request *transport.Buffer, wait time.Duration, stale bool) error {
	encoded, err := a.exchange.encode(request.Bytes, wait, stale, a.identity)
	if err == nil {
		a.named = a.exchange.client.namedIn(encoded[len(request.Bytes):])
		request.Bytes = encoded
	}
	return err
}

func (a *attempt) Wait(ctx context.Context, until, limit time.Time) error {
	reply, err := a.wire.Receive(ctx, until, limit)
	if reply.Failure != "" {
		return a.serverError(reply.Failure, reply.Codes)
	}
	a.body = reply.Body
	return err
}

func (a *attempt) Repeat() { a.wire.Repeat() }

func (a *attempt) Take(ctx context.Context) (engine.Reply, error) {
	body := a.body
	a.body = codec.Value{}
	if topic := a.wire.Topic; topic != nil && topic.Difference && a.base == nil {
		return engine.Reply{}, errUnaskedDifference
	}
	reply, err := a.exchange.payload.decode(ctx, a, body)
	if err == nil {
		return reply, nil
	}
	if ctx.Err() != nil {
		a.wire.AbandonBody() // decodeCancellably may still be reading it
	}
	if message, ok := errors.AsType[failureFrame](err); ok {
		err = a.serverError(string(message), "")
	}
	return engine.Reply{}, err
}

func (a *attempt) Close() rpc.Outcome {
	mayApply := a.wire.Sent() && !a.refused
	if a.wire.End(); mayApply {
		return rpc.Unknown
	}
	return rpc.NotApplied
}

func (a *attempt) serverError(message, codes string) error {
	meaning := a.exchange.client.spec.Classify(message)
	a.refused, a.noRegion = meaning.Refused, meaning.NoRegion
	message = text.Mask(dialect.Unmarked(message), slices.Concat(a.named.secrets, secretsOf(a.envelope), []string{a.identity.Token}))
	return &rpc.ServerError{Message: message, Class: dialect.WithCodes(meaning.Class, codes)}
}
