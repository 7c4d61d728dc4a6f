package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
)

const (
	// failFastBudget is how long after its first failure a call may look for another server.
	failFastBudget = 3 * time.Second
	// failFastStep is how long it waits at a time. A server that was dead gets this long to show that it is back.
	failFastStep = 200 * time.Millisecond
)

// failFast is the policy of a read whose caller must hear of an outage, such as the holder of
// a lock. After its first failure it tries each other server once, for failFastBudget in all.
type failFast struct {
	call     *Call
	failed   []string  // the servers that have failed it since the last answer
	giveUpAt time.Time // set with the first of those
}

// DoFailFast is [Call.Do] for such a read.
func (c *Call) DoFailFast(ctx context.Context, e *Engine, req *Request, x Exchange) error {
	c.begin(ctx, e, req, x)
	defer c.release()
	c.beginOnlyRound()
	p, main := &failFast{call: c}, c.state.Round
	for {
		switch err := c.run(p); {
		case errors.Is(err, errRoundOver):
			if err := p.findServer(); err != nil {
				return c.end(err)
			}
		case err == nil && p.failed != nil && c.attempt.Index == req.Index && !main.Deadline.Reached(time.Now()):
			c.endAttempt(&c.attempt) // another server has answered, so the poll goes on there
			p.failed, c.state.Round, c.state.Cause = nil, main, nil
		default:
			return c.end(err)
		}
	}
}

func (p *failFast) allows(s *route.Session) bool {
	if p.call.attempt.suspended {
		p.call.failAttempt(route.ErrSilent)
		p.call.state.Cause = route.ErrSilent
		p.noteFailure()
		return false
	}
	return s != nil && (p.call.trial != nil || !slices.Contains(p.failed, s.Addr))
}

// outlastsSetback lets a recall pass. The server then holds the request through an election, or fails it.
func (p *failFast) outlastsSetback() bool {
	if p.call.attempt.Kind == Recalled {
		return true
	}
	p.noteFailure()
	return false
}

func (p *failFast) noteFailure() {
	c, now := p.call, time.Now()
	if p.failed == nil {
		p.giveUpAt = now.Add(failFastBudget)
		// With no Overtime, and as AfterPause, nothing extends this round.
		c.state.Round = Round{Goal: AnyAnswer, Deadline: retry.NewDeadline(now, 0, 0, failFastBudget), AfterPause: true}
	}
	p.failed = append(p.failed, c.server)
	c.pause, c.doubted = 0, new(c.requestKind())
}

// findServer returns when there is a session or a trial on a server that has not failed the call.
func (p *failFast) findServer() error {
	c, router, giveUpAt := p.call, p.call.engine.Router, p.giveUpAt
	if p.failed == nil {
		giveUpAt = time.Now().Add(failFastBudget)
	}
	for now := time.Now(); now.Before(giveUpAt) && !router.AllAmong(p.failed); now = time.Now() {
		until := earlier(now.Add(failFastStep), giveUpAt)
		s, err := router.Await(c.caller, now.Add(time.Millisecond), until)
		switch {
		case c.caller.Err() != nil:
			return c.state.withCause(contextError(c.caller))
		case errors.Is(err, route.ErrOverdue):
			if c.noteNoSession(); router.AllFailed() {
				return c.state.unavailable()
			}
		case err != nil:
			return err
		case !slices.Contains(p.failed, s.Addr):
			return nil
		default:
			if s.Doubts.Raise(*c.doubted); !c.beginTrial(s) {
				c.engine.Sleep(c.caller, time.Until(until))
			} else if other := c.awaitTrial(); other == nil && s.Link.Unusable() != nil {
				continue // the end of s stopped the trial, and a search for any server takes its place
			} else if other == nil || slices.Contains(p.failed, other.Addr) {
				return c.state.unavailable()
			} else {
				return nil
			}
		}
	}
	return c.state.unavailable()
}
