package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// maxTokenChanges stops a function that gives a new token each time from being tried for ever.
const maxTokenChanges = 3

// remedies counts the cures for a refused identity, which a call may try only so often.
type remedies struct {
	tokenChanges  uint8
	learnedRegion bool
}

// identify gives the attempt its token and its region.
func (c *call) identify(a *attempt) (err error) {
	if a.identity, err = c.readIdentity(); err != nil {
		return err
	}
	if a.ownsRegion = a.identity.Region == ""; a.ownsRegion {
		a.identity.Region = c.client.region.get()
	}
	return nil
}

func (c *call) readIdentity() (query.Identity, error) {
	read := c.pool.config.Identity
	if read == nil {
		return query.Identity{}, nil
	}
	ctx, cancel := context.WithDeadline(c.ctx, c.deadline.End())
	defer cancel()
	identity, err := read(ctx)
	if err != nil {
		return identity, ownFailure{fmt.Errorf("client.Config.Identity: %w", err)}
	}
	return identity, nil
}

// afterDenial believes a denial unless the token has changed, or the server may
// only be too new to know it: Nomad then denies stale reads and streams.
func (c *call) afterDenial(a *attempt) step {
	if c.identified && c.remedies.tokenChanges < maxTokenChanges {
		if now, err := c.readIdentity(); err == nil && now.Token != a.identity.Token {
			c.remedies.tokenChanges++
			c.cause = a.err
			return again
		}
	}
	if a.stale {
		c.doubt.distrusted = a.session
		return again
	}
	if !c.following.subscribed() || c.following.denied == nil {
		return failed(a.err)
	}
	if err := c.following.denied(c.ctx); errors.Is(err, rpc.ErrPermissionDenied) {
		return failed(a.err)
	} else if err != nil {
		return failed(fmt.Errorf("cannot ask the leader about a denial: %w", err))
	}
	c.pool.leave(a.session, reasonBehind)
	return c.afterSetback(a.err, c.awaitMove())
}

// learnRegion cures a request that was refused for lack of a region.
func (c *call) learnRegion(a *attempt) step {
	ctx, cancel := context.WithDeadline(c.ctx, c.deadline.End())
	defer cancel()
	switch err := c.client.region.learn(ctx, a.session, a.identity.Region); {
	case err == nil:
		c.remedies.learnedRegion = true
		return again
	case errors.Is(err, rpc.ErrUnknownMethod), errors.Is(err, rpc.ErrPermissionDenied):
		return failed(a.err)
	default:
		return c.afterSetback(fmt.Errorf("%w, and asking for the region failed: %s", a.err, err.Error()), c.backOff())
	}
}
