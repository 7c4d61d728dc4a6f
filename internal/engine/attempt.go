package engine

import (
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
	exchange Exchange // set from Begin until the attempt is released
	open     bool     // it has begun, and has not been reported
}

// try makes the next attempt, and leaves its result in c.attempt. If the policy ends
// the round first it returns false, and the same attempt goes on in the next round.
func (c *Call) try(p policy) bool {
	a := &c.attempt
	if !a.open {
		c.attempts++
		c.wakeup = c.engine.Router.NextWakeup()
		*a = attempt{number: c.attempts, start: time.Now(), open: true, Result: Result{Outcome: rpc.NotApplied}}
	}
	session := c.engine.Router.Ready()
	if session == nil {
		if !p.allows(nil) {
			return false
		}
		var err error
		if session, err = c.connect(); err != nil {
			c.failAttempt(err)
			return true
		}
	}
	leaderless := session.Leaderless()
	if !p.allows(session) {
		return false
	}
	if err := c.send(session, leaderless); err != nil {
		c.failAttempt(err)
	} else if c.state.Round.Goal != OpenStream {
		c.receive()
	}
	return true
}

func (c *Call) connect() (*route.Session, error) {
	if c.attempts == 1 { // a bad request should not have to wait out an outage to hear of it
		if err := c.exchange.Validate(); err != nil {
			return nil, err
		}
	}
	router, deadline := c.engine.Router, &c.state.Round.Deadline
	session, err := router.Await(c.ctx, deadline.Next(time.Now()), deadline.End())
	if err == nil || errors.Is(err, rpc.ErrClosed) {
		return session, err
	}
	if addr, why := router.LastDial(); why != nil {
		c.server, c.state.Cause = addr, why
	} else if c.state.Cause == nil {
		c.state.Cause = errors.New("no server has answered a dial yet")
	}
	return nil, err
}

// send reckons the wait as late as it can: once the link is ready for the request.
func (c *Call) send(session *route.Session, wasLeaderless bool) error {
	a, until := &c.attempt, c.state.Round.Deadline.End()
	a.Session, a.exchange, c.server = session, c.exchange, session.Addr
	session.BeginAttempt()
	if err := a.exchange.Begin(c.ctx, session.Link, until); err != nil {
		return err
	}
	if session.Leaderless() && !wasLeaderless && c.state.Request.Kind == rpc.KindQuery {
		return route.ErrLeaderless // the recall came just too soon to reach this attempt
	}
	a.SentAt = time.Now()
	a.Wait, a.Stale = c.state.ask(session, a.SentAt)
	if end, ok := c.caller.Deadline(); ok { // a server cannot be told to stop (rule 5)
		a.Wait = min(a.Wait, max(end.Sub(a.SentAt), 1))
	}
	return a.exchange.Send(c.ctx, a.Wait, a.Stale, until)
}

func (c *Call) receive() {
	a, round := &c.attempt, &c.state.Round
	end := round.Deadline.End()
	until := end
	if a.Wait > 0 {
		until = round.Deadline.Overdue()
	} else if patient := a.SentAt.Add(round.Patience); patient.After(end) {
		until = patient
	}
	switch err := a.exchange.Receive(c.ctx, until, end.Add(round.Overtime)); {
	case err == nil:
		c.decode()
	case a.Wait > 0 && errors.Is(err, route.ErrOverdue):
		c.hedge()
	default:
		c.failAttempt(err)
	}
}

// decode completes the result of an attempt whose reply has arrived.
func (c *Call) decode() {
	a := &c.attempt
	meta, err := a.exchange.Decode(c.ctx)
	if err != nil {
		c.failAttempt(err)
		return
	}
	if meta != nil {
		meta.Index = max(meta.Index, 1) // so that sending it back blocks (rule 7)
		a.Index = meta.Index
		if a.Wait == 0 && meta.KnownLeader {
			a.Session.SawLeader()
		}
	}
	a.Leaderless = a.Session.Leaderless()
}

// failAttempt ends the latest attempt with err, and completes its result.
func (c *Call) failAttempt(err error) {
	a := &c.attempt
	if c.ctx.Err() != nil && c.caller.Err() == nil {
		err = errOutrun
	}
	a.Kind, a.Err = kindOf(err), err
	x := a.exchange
	if x != nil {
		a.Outcome, a.Leaderless = x.Outcome(), a.Session.Leaderless()
	}
	c.endAttempt(a)
	if c.caller.Err() == nil && a.Kind == Rejected && x != nil {
		x.Remedy(c.ctx, &a.Result, c.state.Round.Deadline.End())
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
	if c.engine.OnAttempt == nil {
		return
	}
	event := AttemptEvent{Context: c.caller, Method: c.state.Request.Method, Attempt: a.number, Wait: a.Wait, Duration: time.Since(a.start), Err: a.Err}
	if a.Session != nil {
		event.Server = a.Session.Addr
	}
	c.engine.OnAttempt(event)
}

func (a *attempt) release() {
	if a.exchange != nil {
		a.exchange.End()
		a.exchange = nil
		a.Session.EndAttempt()
	}
}
