package client

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/query"
)

// exchange is the [engine.Exchange] of a msgpack call.
type exchange struct {
	client     *Client
	payload    payload
	method     string
	denied     func(context.Context) error // a subscription's Denied
	writes     *writeRecord                // nil unless the call is a write
	mode       liveness.Mode
	identified bool
	retries    authRetries
	first      attempt // spares most calls an allocation
}

func (x *exchange) Validate() error {
	if x.mode == liveness.Subscription { // its Request is called only for an opening
		return nil
	}
	_, err := x.encode(nil, 0, false, query.Identity{})
	return err
}

func (x *exchange) Start(ctx context.Context, link route.Link, round *engine.Round, _ engine.Ask) (engine.Attempt, error) {
	a := &x.first
	if a.exchange != nil {
		a = new(attempt)
	}
	a.exchange, a.conn, a.round = x, link.(*transport.Conn), round
	a.wire.TellBegun = x.mode != liveness.Subscription
	if err := a.identify(ctx, round.End()); err != nil {
		return a, err
	}
	if err := a.prepareEnvelope(ctx, round.End()); err != nil {
		return a, err
	}
	return a, a.wire.Begin(ctx, a.conn, x.mode, round.Due(), &liveness.Wait{Until: round.End(), Limit: round.Limit()})
}

func (x *exchange) encode(dst []byte, wait time.Duration, stale bool, identity query.Identity) ([]byte, error) {
	encoded, err := x.payload.encode(dst, wait, stale, identity)
	if err != nil {
		return nil, route.Permanent(fmt.Errorf("cannot encode the request: %w", err))
	}
	return encoded, nil
}
