package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

const (
	// movePatience is how long a retry waits for a move, rather than go back to a
	// server that would hold it for seconds. The new connection ends the pause.
	movePatience = 2 * headStart
	// maxTokenChanges stops a function that gives a new token each time from being tried for ever.
	maxTokenChanges = 3
)

// remedies counts the cures that a call may try only so often.
type remedies struct {
	tokenChanges  uint8
	learnedRegion bool
}

// afterFailure decides whether a failed attempt is retried (rules 6 and 9). A reason to a branch, ending in no.
func (c *call) afterFailure(a *attempt) step {
	err := a.err
	if a.sent && !a.meaning.Refused {
		c.outcome = rpc.Unknown
	}
	if !a.sentAt.IsZero() && time.Since(a.sentAt) >= settledAfter {
		c.failures = 0
	}
	moving := errors.Is(a.meaning.Class, rpc.ErrNoLeader) && c.pool.leave(a.session, reasonNoLeader)
	superseded, _ := errors.AsType[*transport.Superseded](err)

	switch {
	case c.caller.Err() != nil:
		return failed(c.cancelled())
	case errors.As(err, new(ownFailure)), errors.Is(err, rpc.ErrClosed):
		return failed(err)
	case c.kind == rpc.KindWrite && c.outcome == rpc.Unknown:
		return failed(inDoubt(err))

	case superseded != nil && superseded.Cause == nil:
		return again
	case superseded != nil:
		return c.afterSetback(superseded.Cause, again)
	case errors.Is(err, transport.ErrOverdue):
		if c.cause == nil && a.session.leaderless.Load() {
			c.cause = rpc.ErrNoLeader
		}
		return again // unless time is up, as it nearly always is
	case errors.Is(err, transport.ErrLost):
		return c.afterSetback(err, again) // the pool paces the dials
	case errors.Is(err, transport.ErrStreamEnded), errors.Is(err, rpc.ErrUnavailable):
		return c.afterSetback(err, c.backOff())
	case moving:
		return c.afterSetback(err, c.awaitMove())
	case errors.Is(err, rpc.ErrNoLeader), errors.Is(err, rpc.ErrRateLimited):
		return c.afterSetback(err, c.backOffAtOnce())

	case errors.Is(err, rpc.ErrPermissionDenied):
		return c.afterDenial(a)
	case a.meaning.NoRegion && a.ownsRegion && !c.remedies.learnedRegion:
		return c.learnRegion(a)
	default:
		return failed(err)
	}
}

// inDoubt is the error of a write that may have applied.
func inDoubt(err error) error {
	if errors.Is(err, transport.ErrLost) || errors.Is(err, transport.ErrStreamEnded) || errors.Is(err, transport.ErrOverdue) {
		return fmt.Errorf("%w: %w; the write may have applied, or may still", rpc.ErrUnavailable, err)
	}
	return err
}

// afterSetback notes a failure that is retried.
func (c *call) afterSetback(cause error, next step) step {
	c.cause = cause
	c.doubt.confirming = false // the next server may give no cause for doubt
	if c.following != nil {
		c.following.beginOutage(c)
	}
	return next
}

// backOffAtOnce is backOff where asking the same server again at once would be no use.
func (c *call) backOffAtOnce() step {
	c.failures = max(c.failures, 1)
	return c.backOff()
}

func (c *call) awaitMove() step {
	return step{pause: max(c.backOffAtOnce().pause, movePatience)}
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
	c.pool.leave(a.session, "the server is behind the leader")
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
