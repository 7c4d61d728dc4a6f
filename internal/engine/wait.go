package engine

import (
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// trialRecheck is how often a quiet read asks whether it may have a trial.
const trialRecheck = 500 * time.Millisecond

// wait waits for the attempt until there is something to decide, and returns what the transport says.
func (c *Call) wait(a *attempt) (err error) {
	if a.unread {
		a.unread = false
		c.noteWaited(a.due, a.waitErr)
		return a.waitErr
	}
	if a.stream {
		if err := c.whyStreamEnds(a); err != nil {
			return err
		}
	}
	until := c.plan(a)
	c.freshness.park(&a.Result)
	err = a.wire.Wait(c.ctx, until, c.state.Round.Limit())
	c.freshness.unpark()
	c.noteWaited(until, err)
	return err
}

// noteWaited records the last time at which the client certainly ran, as far as rule 16 cares.
// A wait that a busy link drew out and then cut off counts as a pause.
func (c *Call) noteWaited(until time.Time, err error) {
	if err == nil {
		return // spares an answer the clock
	}
	now := time.Now()
	if until.IsZero() || errors.Is(err, route.ErrOverdue) && !errors.Is(err, route.ErrPaused) {
		until = now
	}
	c.ranUntil = Earlier(until, now).Sub(c.start)
}

// plan sets when the attempt is given up, and returns when it counts as quiet, if that is sooner. Zero is never.
func (c *Call) plan(a *attempt) (until time.Time) {
	request, round := &c.state.Request, &c.state.Round
	from := a.SentAt
	if a.Kind != Answered || a.stream { // this is not its first wait
		from = time.Now()
	}
	switch a.due = round.End(); {
	case a.stream && a.trial != nil:
		a.due = time.Time{}
		return a.SentAt.Add(a.trial.Patience)
	case a.stream:
		if a.due = (time.Time{}); request.Heartbeat > 0 {
			until = from.Add(2*request.Heartbeat + c.engine.config.KeepAlive)
		}
		return until
	case a.Wait > 0: // rule 4
		if until = round.Deadline.Overdue().Add(a.Session.Link.RoundTrip()); until.Before(from) {
			until = from.Add(route.ShortestPause) // it fell due while its connection was silent
		}
		return Earlier(until, a.due)
	case a.SentAt.Add(round.Patience).After(a.due): // also if a busy link held the request up until now
		a.due = a.SentAt.Add(max(round.Patience, lastTry))
	}

	switch {
	case request.Kind == rpc.KindWrite:
	case a.trial != nil:
		if request.Wait > 0 && !c.hasOpenRead() { // the other server may hang, and a poll must have time to go back
			a.due = a.SentAt.Add(a.due.Sub(a.SentAt) / 2)
		}
		a.due = Earlier(a.due, a.SentAt.Add(a.trial.Patience))
	case request.MayBeQuiet:
	case a.Kind == Quiet && !a.Paused:
		return Earlier(from.Add(trialRecheck), a.due)
	default: // rule 14
		return Earlier(from.Add(max(route.SilenceLimit-a.Session.Doubts.Silence(c.kindOfRequest(a)), shortestSilence)), a.due)
	}
	return a.due
}

// whyStreamEnds is for a slow consumer, which always has a frame waiting, so that the link would never tell
// it to leave. It still gets the last frames of a server that has failed or is shutting down.
func (c *Call) whyStreamEnds(a *attempt) error {
	switch why := a.Session.Link.Unusable(); {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case c.engine.Router.Context().Err() != nil:
		return rpc.ErrClosed
	case errors.Is(why, route.ErrSuperseded) && !errors.Is(why, route.ErrGoingAway):
		return why
	}
	return nil
}

// describe turns the end of a wait into the attempt's result.
func (c *Call) describe(a *attempt, err error) {
	switch {
	case err == nil:
		c.take(a)
		return
	case errors.Is(err, route.ErrBegun):
		a.Kind = Begun
	case errors.Is(err, route.ErrRepeat):
		a.Kind = Chosen
	case errors.Is(err, route.ErrStillOpen):
		a.Kind = Displaced
		a.endPoll() // the one that takes its place is repeated instead
	case errors.Is(err, route.ErrSilent):
		a.Kind = Silent
	case errors.Is(err, route.ErrOverdue) && (a.stream || time.Now().Before(a.due)):
		a.Kind = Quiet
	default:
		c.failAttempt(a, err)
		return
	}
	a.Err, a.Paused, a.Leaderless = err, errors.Is(err, route.ErrPaused), a.Session.Leaderless()
}

// Earlier returns the earlier of two times. A b of zero is never.
func Earlier(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
