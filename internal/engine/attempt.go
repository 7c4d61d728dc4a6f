package engine

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

var errOutrun = &route.Superseded{Reason: "another was answered first"}

// attempt is one try of a call. It is never copied, and one goroutine at a time uses it.
type attempt struct {
	Result
	wire   Attempt         // set once it has a session
	trial  *route.Trial    // until that ends
	values context.Context // from the AttemptStart hook, or nil
	due    time.Time       // when it is given up, unless its reply is arriving
	number int32           // 0 for a result that has no attempt behind it
	cost   int32           // as a [route.Poll]

	closed bool
	// unread says that waitErr came while it was kept open, and has yet to be looked at.
	unread  bool
	waitErr error
	// Whether the session counts it as a poll, or as a stream.
	poll, stream bool
}

func (a *attempt) Cost() int { return int(a.cost) }
func (a *attempt) Choose()   { a.wire.Repeat() }

// beginAttempt makes the call's next attempt, unless one that was begun has yet to get a session.
func (c *Call) beginAttempt() *attempt {
	if a := c.latest; a != nil && a.Session == nil && !a.closed {
		return a
	}
	a := &c.first
	if c.attempts++; c.attempts > 1 {
		a = new(attempt)
	}
	a.number, a.values = c.attempts, c.reportAttemptStart()
	a.Start, a.Outcome = time.Now(), rpc.NotApplied
	c.latest, c.wakeup = a, c.engine.Router.NextWakeup()
	return a
}

// prepare waits until the link is ready for the request. Only then is the wait worked out, as late as it can be.
func (c *Call) prepare(a *attempt) (err error) {
	if a.wire, err = c.exchange.Start(c.contextOf(a), a.Session.Link, &c.state.Round, c.askOf(a)); err != nil {
		return err
	}
	if a.Session.Leaderless() && !a.Leaderless && c.state.Request.Kind == rpc.KindQuery {
		return route.ErrLeaderless // the recall came just too soon to reach this attempt
	}
	a.SentAt = time.Now()
	c.chooseWait(a)
	return nil
}

func (c *Call) askOf(a *attempt) Ask {
	wait, stale, _ := c.state.ask(a.Session, a.Trial, a.Start)
	return Ask{Blocks: wait > 0, Stale: stale}
}

func (c *Call) send(a *attempt) (err error) {
	if a.Region, err = a.wire.Send(c.contextOf(a), a.Wait, a.Stale); err != nil {
		return err
	}
	if a.poll = a.Wait > 0; a.poll {
		a.cost = c.cost()
		a.Session.BeginPoll(a, a.Region)
	}
	if a.stream = c.state.Round.Goal == NextFrame; a.stream {
		a.Session.BeginStream()
	}
	return nil
}

func (c *Call) contextOf(a *attempt) context.Context { return withValuesOf(c.ctx, a.values) }

func (c *Call) chooseWait(a *attempt) {
	if a.Wait, a.Stale, a.Repeat = c.state.ask(a.Session, a.Trial, a.SentAt); a.Wait == 0 {
		return
	}
	if longest := a.wire.LongestWait(); longest == NoWait {
		a.Wait = 0
		return
	} else if longest > 0 {
		a.Wait = min(a.Wait, longest)
	}
	if end, ok := c.caller.Deadline(); ok { // a server cannot be told to stop (rule 5)
		a.Wait = min(a.Wait, max(end.Sub(a.SentAt), 1))
	}
}

// take completes the result of an attempt whose reply has arrived.
func (c *Call) take(a *attempt) {
	reply, err := a.wire.Take(c.caller)
	if err != nil {
		c.failAttempt(a, err)
		return
	}
	a.Kind, a.Err = Answered, nil
	meta := reply.Meta
	if meta != nil {
		meta.Index = max(meta.Index, 1) // so that sending it back blocks (rule 7)
		a.Index, a.Differs = meta.Index, reply.Differs
		a.NamesNoLeader, a.HasContents, a.Paced, a.WaitedInFull = reply.NamesNoLeader, reply.HasContents, reply.Paced, reply.WaitedInFull
		if a.Wait == 0 && meta.KnownLeader {
			a.Session.SawLeader()
		}
		c.noteSize(reply.Size)
	}
	// On a new connection a reply can outrun the first leader check. Until that ends, a server that
	// is cut off looks like a service that has no leader at all, and is not believed.
	unproven := c.state.Round.NeedsLeader && a.Stale && meta != nil && !meta.KnownLeader && !a.Session.Checked()
	a.Leaderless = unproven || a.Session.Leaderless()
}

// failAttempt closes an attempt with err, and completes its result.
func (c *Call) failAttempt(a *attempt, err error) {
	c.closeAttempt(a, err)
	if a.Kind, a.Paused = kindOf(err), errors.Is(err, route.ErrPaused); a.Session != nil {
		a.Leaderless = a.Session.Leaderless()
	}
	if a.Kind == Rejected && a.wire != nil && c.caller.Err() == nil {
		a.Finding, a.Err = a.wire.Diagnose(c.caller, err, c.state.Round.End())
		a.Kind = kindOf(a.Err)
	}
	if a.Finding == NoPath {
		a.RegionState = c.engine.regions.afterNoPath(a.Region, a.Trial || !c.engine.Router.HasChoice())
	}
	if c.caller.Err() != nil {
		a.Kind, a.Err = Cancelled, contextError(c.caller)
	}
}

// closeAttempt releases an attempt and reports it, unless that has been done. Its trial awaits the verdict.
func (c *Call) closeAttempt(a *attempt, err error) {
	if !a.closed {
		a.Err = err
		a.release()
		c.reportAttemptEnd(a)
	}
}

// dropAttempt is closeAttempt for one that will get no verdict.
func (c *Call) dropAttempt(a *attempt, err error) {
	c.closeAttempt(a, err)
	a.endTrial(false)
}

func (a *attempt) release() {
	if a.closed {
		return
	}
	if a.closed = true; a.Session == nil {
		return
	}
	a.endPoll() // first, so that nobody asks it to repeat
	if a.stream {
		a.Session.EndStream()
	}
	if a.wire != nil {
		a.Outcome = a.wire.Close()
	}
	a.Session.EndAttempt()
}

func (a *attempt) endPoll() {
	if a.poll {
		a.poll = false
		a.Session.EndPoll(a)
	}
}

func (a *attempt) endTrial(served bool) {
	if t := a.trial; t != nil {
		a.trial, a.Trial = nil, false
		t.End(served)
	}
}
