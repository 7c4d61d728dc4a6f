package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/transport"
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
func (x *exchange) identify(ctx context.Context, until time.Time) (err error) {
	if !x.identified {
		return nil
	}
	if x.identity, err = x.client.readIdentity(ctx, until); err != nil {
		return err
	}
	if x.ownsRegion = x.identity.Region == ""; x.ownsRegion {
		x.identity.Region = x.client.region.get()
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

// Remedy looks for a cure when a server has refused the attempt's token or region.
func (x *exchange) Remedy(ctx context.Context, r *engine.Result, until time.Time) {
	switch denied := errors.Is(r.Err, rpc.ErrPermissionDenied); {
	case denied && x.tokenChanged(ctx, until):
		x.retries.tokenChanges++
		r.Kind = engine.Corrected
	case denied && x.denied != nil:
		x.askLeaderAboutDenial(ctx, r)
	case x.noRegion && x.ownsRegion && !x.retries.learnedRegion && (x.Region() == "" || x.Region() == x.identity.Region):
		x.learnRegion(ctx, r, until)
	case x.noRegion && x.Region() != "":
		r.Kind = engine.NoPath
	}
}

func (x *exchange) tokenChanged(ctx context.Context, until time.Time) bool {
	if !x.identified || x.retries.tokenChanges == maxTokenChanges {
		return false
	}
	now, err := x.client.readIdentity(ctx, until)
	return err == nil && now.Token != x.identity.Token
}

func (x *exchange) askLeaderAboutDenial(ctx context.Context, r *engine.Result) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch err := x.client.untilClosed(cancel, func() error { return x.denied(ctx) }); {
	case err == nil:
		r.Kind = engine.Overruled
	case !errors.Is(err, rpc.ErrPermissionDenied):
		r.Kind, r.Err = engine.Local, fmt.Errorf("cannot ask the leader about a denial: %w", err)
	}
}

func (x *exchange) learnRegion(ctx context.Context, r *engine.Result, until time.Time) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	switch err := x.client.region.learn(ctx, r.Session.Link.(*transport.Conn), x.identity.Region); {
	case err == nil:
		x.retries.learnedRegion = true
		r.Kind = engine.Corrected
	case !errors.Is(err, rpc.ErrUnknownMethod) && !errors.Is(err, rpc.ErrPermissionDenied):
		r.Kind, r.Err = engine.Dropped, fmt.Errorf("%w, and asking for the region failed: %s", r.Err, err.Error())
	}
}
