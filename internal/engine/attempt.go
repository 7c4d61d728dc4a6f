package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// attempt is one try of a call.
type attempt struct {
	Result
	number   int
	start    time.Time
	values   context.Context // from the AttemptStart hook, or nil
	exchange Exchange        // set from Begin until the attempt is released
	open     bool            // it has begun, and has not been reported
	// suspended means that its connection fell silent. It goes on if that speaks again before another does (rule 17).
	suspended bool
	// Whether the session counts it as a poll of its region, or as a stream.
	poll, stream bool
}

// try makes the next attempt, and leaves its result in c.attempt. If the policy ends
// the round first it returns false, and the same attempt goes on in the next round.
func (c *Call) try(p policy) bool {
	a := &c.attempt
	if !a.open {
		c.beginAttempt()
	}
	for {
		session := c.engine.Router.Ready()
		if session == nil {
			if !p.allows(nil) {
				return false
			}
			if session = c.connect(); session == nil {
				return true
			}
		}
		leaderless := session.Leaderless()
		if !p.allows(session) {
			return false
		}
		if a.suspended {
			c.resume(session)
		} else {
			if c.beginTrial(session) {
				session = cmp.Or(c.awaitTrial(), session)
			}
			c.sendAndReceive(session, leaderless)
		}
		if !a.suspended {
			return true
		}
	}
}

func (c *Call) beginAttempt() {
	c.attempts++
	c.wakeup = c.engine.Router.NextWakeup()
	a, values := &c.attempt, c.reportAttemptStart()
	*a = attempt{}
	a.number, a.start, a.values, a.open, a.Outcome = c.attempts, time.Now(), values, true, rpc.NotApplied
}

// connect waits for a session. Without one, the attempt has failed.
func (c *Call) connect() *route.Session {
	if c.attempts == 1 && !c.attempt.suspended { // a bad request should not have to wait out an outage to hear of it
		if err := c.exchange.Validate(); err != nil {
			c.failAttempt(err)
			return nil
		}
	}
	router, deadline := c.engine.Router, &c.state.Round.Deadline
	session, err := router.Await(c.ctx, deadline.Next(time.Now()), deadline.End())
	if err == nil {
		return session
	}
	if !errors.Is(err, rpc.ErrClosed) {
		c.noteNoSession()
	}
	if c.state.Round.KeepsSuspended && errors.Is(err, route.ErrOverdue) {
		c.keepIfSuspended()
	}
	c.failAttempt(err)
	return nil
}

// noteNoSession makes the reason why there is no connection the call's cause.
func (c *Call) noteNoSession() {
	switch addr, why := c.engine.Router.LastDial(); {
	case why != nil:
		c.server, c.state.Cause = addr, why
	case c.attempt.suspended:
		c.state.Cause = route.ErrSilent
	case c.state.Cause == nil:
		c.state.Cause = errors.New("no server has answered a dial yet")
	}
}

func (c *Call) sendAndReceive(session *route.Session, wasLeaderless bool) {
	if err := c.send(session, wasLeaderless); err != nil {
		c.noteOverdue(err)
		c.failAttempt(err)
	} else if c.state.Round.Goal != OpenStream {
		c.receive(c.attempt.SentAt)
	}
}

// resume goes on with a suspended attempt, if its session is the one that answered.
func (c *Call) resume(session *route.Session) {
	a := &c.attempt
	if a.suspended, a.Err = false, nil; session != a.Session {
		c.failAttempt(route.ErrSilent)
	} else if c.state.Round.Goal != OpenStream {
		c.receive(time.Now())
	}
}

// send reckons the wait as late as it can: once the link is ready for the request.
func (c *Call) send(session *route.Session, wasLeaderless bool) error {
	a, round := &c.attempt, &c.state.Round
	a.Session, a.Trial, a.exchange, c.server = session, c.trial != nil, c.exchange, session.Addr
	session.BeginAttempt()
	ctx := withValuesOf(c.ctx, a.values)
	if err := a.exchange.Begin(ctx, session.Link, round.Deadline.End(), round.limit()); err != nil {
		return err
	}
	if session.Leaderless() && !wasLeaderless && c.state.Request.Kind == rpc.KindQuery {
		return route.ErrLeaderless // the recall came just too soon to reach this attempt
	}
	a.SentAt = time.Now()
	c.state.ask(&a.Result)
	if longest := a.exchange.LongestWait(); longest > 0 {
		a.Wait = min(a.Wait, longest)
	}
	if end, ok := c.caller.Deadline(); ok { // a server cannot be told to stop (rule 5)
		a.Wait = min(a.Wait, max(end.Sub(a.SentAt), 1))
	}
	err := a.exchange.Send(ctx, a.Wait, a.Stale, round.Deadline.End(), round.limit())
	a.Region = a.exchange.Region()
	a.poll = a.Wait > 0 && session.BeginPoll(a.Region)
	if a.stream = round.Goal == OpenStream; a.stream {
		session.BeginStream()
	}
	return err
}

// failAttempt ends the latest attempt with err, and completes its result.
func (c *Call) failAttempt(err error) {
	a := &c.attempt
	if c.ctx.Err() != nil && c.caller.Err() == nil {
		err = errOutrun
	}
	a.Kind, a.Err, a.suspended = kindOf(err), err, false
	x := a.exchange
	if x != nil {
		a.Outcome, a.Leaderless = x.Outcome(), a.Session.Leaderless()
	}
	c.endAttempt(a)
	if c.caller.Err() == nil && a.Kind == Rejected && x != nil {
		x.Remedy(c.ctx, &a.Result, c.state.Round.Deadline.End())
	}
	if a.Kind == NoPath {
		a.RegionState = c.engine.regions.afterNoPath(a.Region, a.Trial || !c.engine.Router.HasChoice())
	}
	if c.caller.Err() != nil {
		a.Kind, a.Err = Cancelled, contextError(c.caller)
	}
}

// endAttempt releases an attempt and reports it, unless that has been done.
func (c *Call) endAttempt(a *attempt) {
	if !a.open {
		return
	}
	a.open = false
	a.release()
	c.reportAttemptEnd(a)
}

func (a *attempt) release() {
	if a.exchange == nil {
		return
	}
	a.exchange.End()
	a.exchange = nil
	a.Session.EndAttempt()
	if a.poll {
		a.Session.EndPoll(a.Region)
	}
	if a.stream {
		a.Session.EndStream()
	}
}
