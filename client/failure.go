package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// movePatience is how long a retry waits for a move, rather than go back to a
// server that would hold it for seconds. The new connection ends the pause.
const movePatience = 2 * headStart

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
