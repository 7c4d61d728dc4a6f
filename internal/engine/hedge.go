package engine

import (
	"context"

	"github.com/punctual/punctual/internal/route"
)

var (
	errHedged = &route.Superseded{Reason: "it is overdue, and another starts beside it"}
	errOutrun = &route.Superseded{Reason: "another was answered first"}
)

// hedgedAttempt is a blocking attempt that is overdue, most likely because its server held
// it through an election and started the wait late (rule 4). It waits on in a
// goroutine of its own while the loop makes attempts that do not block. The first answer wins.
type hedgedAttempt struct {
	attempt
	stop  context.CancelFunc
	ended chan struct{} // after that, the attempt is still open only if it was answered
}

// hedge sets the latest attempt aside. A call has at most one such, since no later attempt blocks.
func (c *Call) hedge() {
	a, round := &c.attempt, &c.state.Round
	h := &hedgedAttempt{attempt: *a, ended: make(chan struct{})}
	h.exchange = a.exchange.Detach()
	a.exchange, a.open, a.Kind, a.Err = nil, false, Recalled, errHedged

	ctx, stop := context.WithCancel(c.caller)
	c.hedged, c.ctx, h.stop = h, ctx, stop
	until, limit := round.Deadline.End(), round.Deadline.End().Add(round.Overtime)
	go func() {
		if h.Err = h.exchange.Receive(ctx, until, limit); h.Err == nil {
			close(h.ended)
			stop() // interrupts the loop
			return
		}
		defer close(h.ended)
		if ctx.Err() != nil && c.caller.Err() == nil {
			h.Err = errOutrun
		}
		c.endAttempt(&h.attempt)
	}()
}

// takeHedgedAnswer makes the hedged attempt the latest, if it has been answered.
func (c *Call) takeHedgedAnswer() bool {
	h := c.hedged
	if h == nil || c.attempt.open {
		return false
	}
	select {
	case <-h.ended:
	default:
		return false
	}
	c.hedged, c.ctx = nil, c.caller
	h.stop()
	if !h.open {
		return false
	}
	c.attempt, c.server = h.attempt, h.Session.Addr
	c.decode()
	return true
}

// awaitHedgedAnswer waits, when time is up, for a reply that may have begun.
func (c *Call) awaitHedgedAnswer() bool {
	if c.hedged == nil {
		return false
	}
	<-c.hedged.ended
	return c.hedged.open
}

func (c *Call) dismissHedged() {
	h := c.hedged
	if h == nil {
		return
	}
	c.hedged, c.ctx = nil, c.caller
	h.stop()
	<-h.ended
	h.Err = errOutrun
	c.endAttempt(&h.attempt)
}
