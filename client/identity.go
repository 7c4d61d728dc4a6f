package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// maxTokenChanges stops a function that gives a new token each time from being tried for ever.
const maxTokenChanges = 3

// authRetries counts a call's retries with another token or region, which are limited.
type authRetries struct {
	tokenChanges  uint8
	learnedRegion bool
}

// identify gives the attempt its token and its region.
func (a *attempt) identify(ctx context.Context, until time.Time) (err error) {
	x := a.exchange
	if !x.identified {
		return nil
	}
	if a.identity, err = x.client.readIdentity(ctx, until); err != nil {
		return err
	}
	if a.ownsRegion = a.identity.Region == ""; a.ownsRegion {
		a.identity.Region = x.client.region.get()
	}
	return nil
}

func (c *Client) readIdentity(ctx context.Context, until time.Time) (query.Identity, error) {
	if c.config.Identity == nil {
		return query.Identity{}, nil
	}
	var identity query.Identity
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	err := c.untilClosed(cancel, func() (err error) {
		identity, err = c.config.Identity(ctx)
		return err
	})
	if err != nil {
		return identity, route.Permanent(fmt.Errorf("client.Config.Identity: %w", err))
	}
	return identity, nil
}

// untilClosed runs a function of the user's, and cancels its context if the client is closed.
func (c *Client) untilClosed(cancel context.CancelFunc, f func() error) error {
	closed := c.engine.Router.Context()
	defer context.AfterFunc(closed, cancel)()
	err := f()
	if err != nil && closed.Err() != nil {
		return rpc.ErrClosed
	}
	return err
}

// Diagnose looks for a cure when a server has refused the attempt's token or region.
func (a *attempt) Diagnose(ctx context.Context, err error, until time.Time) (engine.Finding, error) {
	x := a.exchange
	switch denied := errors.Is(err, rpc.ErrPermissionDenied); {
	case denied && a.tokenChanged(ctx, until):
		x.retries.tokenChanges++
		return engine.Corrected, err
	case denied && x.denied != nil:
		return x.askLeaderAboutDenial(ctx, err)
	case a.noRegion && a.ownsRegion && !x.retries.learnedRegion && (a.named.region == "" || a.named.region == a.identity.Region):
		return a.learnRegion(ctx, err, until)
	case a.noRegion && a.named.region != "":
		return engine.NoPath, err
	default:
		return engine.NoFinding, err
	}
}

func (a *attempt) tokenChanged(ctx context.Context, until time.Time) bool {
	x := a.exchange
	if !x.identified || x.retries.tokenChanges == maxTokenChanges {
		return false
	}
	now, err := x.client.readIdentity(ctx, until)
	return err == nil && now.Token != a.identity.Token
}

func (x *exchange) askLeaderAboutDenial(ctx context.Context, denial error) (engine.Finding, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch err := x.client.untilClosed(cancel, func() error { return x.denied(ctx) }); {
	case err == nil:
		return engine.Overruled, denial
	case errors.Is(err, rpc.ErrPermissionDenied):
		return engine.NoFinding, denial
	default:
		return engine.NoFinding, route.Permanent(fmt.Errorf("cannot ask the leader about a denial: %w", err))
	}
}

func (a *attempt) learnRegion(ctx context.Context, refusal error, until time.Time) (engine.Finding, error) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	switch err := a.exchange.client.region.learn(ctx, a.conn, a.identity.Region); {
	case err == nil:
		a.exchange.retries.learnedRegion = true
		return engine.Corrected, refusal
	case errors.Is(err, rpc.ErrUnknownMethod), errors.Is(err, rpc.ErrPermissionDenied):
		return engine.NoFinding, refusal
	default:
		return engine.Unsolved, fmt.Errorf("%w, and asking for the region failed: %s", refusal, err.Error())
	}
}
