package engine

import (
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// This file is rule 14: a server is judged by what it serves.

const (
	// shortestSilence is the least wait for a reply that counts against a server.
	shortestSilence = 100 * time.Millisecond
	// askAgainAfter is how long a trial's dial may keep a call from a server that fails it, which may have recovered.
	askAgainAfter = time.Second
)

// Verdict is what an attempt showed of its server.
type Verdict uint8

// The verdicts.
const (
	NoVerdict  Verdict = iota
	Served             // with a reply, or an error that any server would give
	Errored            // with an error that another server might not give
	Doubted            // in a way that is enough by itself to ask another server
	Unanswered         // a request that does not block was given up without a reply
)

// verdict is that of an attempt that was answered or has failed.
func (r *Result) verdict() Verdict {
	switch {
	case r.Finding == Blameless:
		return NoVerdict
	case r.Finding == Final:
		return Served
	case r.Finding == NoPath && r.RegionState == RegionInQuestion:
		return Doubted
	case r.mayPass(), r.is(rpc.ErrRateLimited):
		return Errored
	case r.Finding != NoFinding, r.is(rpc.ErrNoLeader), r.Trial && r.is(rpc.ErrUnknownMethod):
		return NoVerdict
	case r.Kind == Answered, r.Kind == Rejected:
		return Served
	case r.Kind != Overdue && r.Kind != Cancelled, r.SentAt.IsZero(), r.Wait > 0, r.Leaderless, r.Paused:
		return NoVerdict
	default:
		return Unanswered
	}
}

// judgeServer records the step's verdict, and ends the attempt's trial if that has shown anything.
func (c *Call) judgeServer(a *attempt, step *Step) {
	if a.Session == nil || step.Verdict == NoVerdict {
		return
	}
	if step.Verdict == Served && !a.stream { // a server that hangs calls may still send heartbeats
		a.Session.NoteServed()
	}
	if step.Verdict == Served && a.Kind == Answered {
		c.engine.regions.noteAnswer(a.Region)
	}
	if a.trial != nil {
		a.endTrial(step.Verdict == Served)
		return
	}
	doubts, kind := &a.Session.Doubts, c.kindOfRequest(a)
	switch step.Verdict {
	case Served:
		doubts.Clear(kind)
		doubts.Clear(c.kindOfNextWrite())
	case Errored:
		doubts.AddError(kind)
		c.doubt = new(kind)
	case Doubted:
		doubts.Raise(kind)
		c.doubt = new(kind)
	case Unanswered:
		if silence := time.Since(a.SentAt); silence >= shortestSilence && !a.Session.Link.Busy() {
			doubts.AddSilence(kind, silence)
		}
	}
}

func (c *Call) kindOfRequest(a *attempt) route.RequestKind {
	if c.state.Request.Kind == rpc.KindWrite && a.Outcome == rpc.Unknown {
		return c.kindOfNextWrite()
	}
	return route.RequestKind{Method: c.state.Request.Method, Region: a.Region, Stale: a.Stale}
}

// kindOfNextWrite stands for writes that may have applied. Such a write cannot have a trial,
// so the next one does, before it is sent and its region is known.
func (c *Call) kindOfNextWrite() route.RequestKind {
	if c.state.Request.Kind != rpc.KindWrite {
		return route.RequestKind{}
	}
	return route.RequestKind{Method: c.state.Request.Method}
}

// findTrial returns a trial and the session that it has found, if the call should and may try another server.
func (c *Call) findTrial(inUse *route.Session) (*route.Trial, *route.Session) {
	doubt := c.kindOfNextWrite()
	if c.elsewhere && c.doubt != nil {
		doubt = *c.doubt
	}
	trial := c.engine.Router.BeginTrial(inUse, doubt)
	if trial == nil {
		return nil, inUse
	}
	now, deadline := time.Now(), &c.state.Round.Deadline
	wait := max(deadline.Next(now).Sub(now), route.HeadStart) // a poll that is nearly due still gives the dial a chance
	if c.errored {
		wait = min(wait, askAgainAfter)
	}
	other, failed := trial.Await(c.ctx, Earlier(now.Add(wait), deadline.End()))
	if other != nil {
		return trial, other
	}
	if failed && c.ctx.Err() == nil {
		c.engine.regions.noteUnknown(doubt.Region)
	}
	return nil, inUse
}
