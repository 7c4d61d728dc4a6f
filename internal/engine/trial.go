package engine

import (
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// This file is rule 14: a server is judged by what it serves.

const (
	// shortestSilence is the least wait for a reply that counts against a server.
	shortestSilence = 100 * time.Millisecond
	// trialRecheck is how often a silent read asks whether it may have a trial.
	trialRecheck = 500 * time.Millisecond
)

var (
	errStillWaiting = errors.New("the attempt has had no reply yet")
	errReplaced     = errors.New("a trial has taken the attempt's place")
)

// judgeServer records what the latest attempt showed of its server, and ends any trial.
func (c *Call) judgeServer(verdict Verdict) {
	a := &c.attempt
	if a.Session == nil {
		return
	}
	if a.Kind == Answered && verdict == Served {
		c.engine.regions.noteAnswer(a.Region)
	}
	if a.Trial {
		c.endTrial(verdict == Served)
		return
	}
	doubts, kind := &a.Session.Doubts, c.requestKind()
	c.doubted = nil
	switch verdict {
	case Served:
		doubts.Clear(kind)
		doubts.Clear(c.nextWriteKind())
	case Errored:
		doubts.AddError(kind)
		c.doubted = new(kind)
	case NoPathYet:
		doubts.Raise(kind)
		c.doubted = new(kind)
	case Unanswered:
		if silence := time.Since(a.SentAt); silence >= shortestSilence && !a.Session.Link.Busy() {
			doubts.AddSilence(kind, silence)
		}
	}
}

func (c *Call) requestKind() route.RequestKind {
	a := &c.attempt
	if c.state.Request.Kind == rpc.KindWrite && a.Outcome == rpc.Unknown {
		return c.nextWriteKind()
	}
	return route.RequestKind{Method: c.state.Request.Method, Region: a.Region, Stale: a.Stale}
}

// nextWriteKind stands for writes that may have applied. Such a write cannot have a trial,
// so the next one does, before it is sent and its region is known.
func (c *Call) nextWriteKind() route.RequestKind {
	if c.state.Request.Kind != rpc.KindWrite {
		return route.RequestKind{}
	}
	return route.RequestKind{Method: c.state.Request.Method}
}

func (c *Call) doubtedKind() route.RequestKind {
	if c.doubted == nil {
		return c.nextWriteKind()
	}
	return *c.doubted
}

// beginTrial reports whether the call may be tried on another server than that of session.
func (c *Call) beginTrial(session *route.Session) bool {
	if c.trial == nil && session.Doubts.Has(c.doubtedKind()) && !session.Leaderless() {
		c.trial = c.engine.Router.BeginTrial(session)
	}
	return c.trial != nil
}

// awaitTrial returns the other server's session. Without one, the trial is over.
func (c *Call) awaitTrial() *route.Session {
	now, deadline := time.Now(), &c.state.Round.Deadline
	// A poll that is nearly due still gives the dial a chance, since the next trial has to wait.
	wait := min(c.trial.Patience/2, max(deadline.Next(now).Sub(now), route.HeadStart))
	other := c.trial.Await(c.ctx, earlier(now.Add(wait), deadline.End()))
	if other == nil {
		if c.ctx.Err() == nil {
			c.engine.regions.noteUnknown(c.doubtedKind().Region)
		}
		c.endTrial(false)
	}
	return other
}

// endTrial moves only if the doubt still stands: a new leader, or a success, may have cleared it.
func (c *Call) endTrial(served bool) {
	if t := c.trial; t != nil {
		c.trial = nil
		t.End(served && t.From.Doubts.Has(c.doubtedKind()))
	}
}

// firstSilenceCheck is when a read without a reply puts its server in doubt, or zero if it never does.
func (c *Call) firstSilenceCheck(from time.Time) time.Time {
	a := &c.attempt
	if a.Wait > 0 || a.Trial || c.state.Request.Kind == rpc.KindWrite || c.state.Request.MayBeQuiet {
		return time.Time{}
	}
	return from.Add(max(route.SilenceLimit-a.Session.Doubts.Silence(c.requestKind()), shortestSilence))
}

// tryBesideSilentRead makes a trial while the latest attempt waits on. The first answer wins.
// It returns errReplaced if that is the trial's, or else what has come of the attempt.
func (c *Call) tryBesideSilentRead(until, limit time.Time) error {
	session := c.attempt.Session
	if session.Leaderless() { // the election explains it
		return errStillWaiting
	}
	c.doubted = new(c.requestKind())
	if session.Doubts.Raise(*c.doubted); !c.beginTrial(session) {
		return errStillWaiting
	}
	silent := c.setAside(until, limit)
	c.silent = silent
	served := false
	if other := c.awaitTrial(); other != nil {
		c.beginAttempt()
		c.sendAndReceive(other, false)
		served = c.attempt.verdict() == Served
	}
	c.silent = nil
	err := c.recall(silent)
	if served {
		silent.Err = errOutrun
		c.endAttempt(&silent.attempt)
		c.endTrial(err != nil)
		return errReplaced
	}
	c.endAttempt(&c.attempt)
	c.endTrial(false)
	c.attempt, c.server = silent.attempt, session.Addr
	return err
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
