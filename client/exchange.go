package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// exchange is the [engine.Exchange] of a msgpack call.
type exchange struct {
	client     *Client
	payload    payload
	method     string
	denied     func(context.Context) error // a subscription's Denied
	mode       liveness.Mode
	identified bool
	retries    authRetries
	envelope   *envelope // nil unless the call needs one

	// Of the latest attempt.
	mayApply   bool // it was sent, and not refused
	noRegion   bool // the server does not know the request's region
	ownsRegion bool // the region is the client's choice, not that of Config.Identity
	identity   query.Identity
	named      *named
	wire       transport.Exchange
	body       codec.Value
}

func (x *exchange) Validate() error {
	if x.mode == liveness.Subscription { // its Request is called only for an opening
		return nil
	}
	_, err := x.encode(nil, 0, false)
	return err
}

func (x *exchange) Begin(ctx context.Context, link route.Link, until, limit time.Time) error {
	x.mayApply, x.noRegion = false, false
	if err := x.identify(ctx, until); err != nil {
		return err
	}
	conn := link.(*transport.Conn)
	if err := x.prepareEnvelope(ctx, conn, until); err != nil {
		return err
	}
	return x.wire.Begin(ctx, conn, x.mode, &liveness.Wait{Until: until, Limit: limit})
}

func (x *exchange) Send(ctx context.Context, wait time.Duration, stale bool, until, limit time.Time) error {
	request := x.wire.Request(x.method, x.envelope.keys())
	defer request.Free()
	if err := x.complete(request, wait, stale); err != nil {
		return err
	}
	err := x.wire.Send(ctx, request.Bytes, x.named.region, &liveness.Wait{Until: until, Limit: limit})
	x.mayApply = x.wire.Sent()
	if err == nil && (wait > 0 || x.mode == liveness.Subscription) {
		x.wire.Park()
	}
	return err
}

// complete appends the request's body to its header.
func (x *exchange) complete(request *transport.Buffer, wait time.Duration, stale bool) error {
	encoded, err := x.encode(request.Bytes, wait, stale)
	if err == nil {
		x.named = x.client.namedIn(encoded[len(request.Bytes):])
		request.Bytes = encoded
	}
	return err
}

func (x *exchange) encode(dst []byte, wait time.Duration, stale bool) ([]byte, error) {
	encoded, err := x.payload.encode(dst, wait, stale, x.identity)
	if err != nil {
		return nil, route.Permanent(fmt.Errorf("cannot encode the request: %w", err))
	}
	return encoded, nil
}

func (x *exchange) LongestWait() time.Duration { return 0 }

func (x *exchange) Region() string {
	if x.named == nil {
		return ""
	}
	return x.named.region
}

func (x *exchange) Receive(ctx context.Context, until, limit time.Time) error {
	reply, err := x.wire.Receive(ctx, until, limit)
	if reply.Failure != "" {
		return x.serverError(reply.Failure, reply.Codes)
	}
	x.body, x.mayApply = reply.Body, x.wire.Sent()
	return err
}

func (x *exchange) Decode(ctx context.Context) (*query.Meta, bool, error) {
	body := x.body
	x.body = codec.Value{}
	meta, differs, err := x.payload.decode(ctx, body)
	if err != nil && ctx.Err() != nil {
		x.wire.AbandonBody() // decodeCancellably may still be reading it
	}
	return meta, differs, err
}

func (x *exchange) End() { x.wire.End() }

func (x *exchange) Outcome() rpc.Outcome {
	if x.mayApply {
		return rpc.Unknown
	}
	return rpc.NotApplied
}

func (x *exchange) Detach() engine.Exchange {
	detached := *x
	x.wire = transport.Exchange{}
	return &detached
}

func (x *exchange) serverError(message, codes string) error {
	meaning := x.client.spec.Classify(message)
	x.mayApply, x.noRegion = !meaning.Refused, meaning.NoRegion
	message = text.Mask(message, slices.Concat(x.named.secrets, x.envelope.secrets(), []string{x.identity.Token}))
	return &rpc.ServerError{Message: message, Class: dialect.WithCodes(meaning.Class, codes)}
}
