package client

import (
	"context"

	"github.com/punctual/punctual/internal/transport"
)

var (
	errHedged = &transport.Superseded{Reason: "it is overdue, and another starts beside it"}
	errOutrun = &transport.Superseded{Reason: "another was answered first"}
)

// rival is a blocking attempt that is overdue, most likely because its server held
// it through an election and started the wait late (rule 4). It waits on in a
// goroutine of its own while the loop makes attempts that do not block. The first answer wins.
type rival struct {
	attempt attempt
	reply   transport.Reply
	stop    context.CancelFunc
	ended   chan struct{}
	won     bool // set before ended is closed
}

// hedge makes a rival of the attempt. A call has at most one, since no later attempt blocks.
func (c *call) hedge(a *attempt) error {
	r := &rival{attempt: *a, ended: make(chan struct{})}
	a.exchange, a.counted = transport.Exchange{}, false // they are the rival's now
	ctx, stop := context.WithCancel(c.caller)
	c.rival, c.ctx, r.stop = r, ctx, stop

	until, limit := c.deadline.End(), c.limit()
	go func() {
		a := &r.attempt
		if r.reply, a.err = a.exchange.Receive(ctx, until, limit); a.err == nil && r.reply.Failure == "" {
			r.won = true
			close(r.ended)
			stop() // interrupts the loop
			return
		}
		defer close(r.ended)
		if a.err == nil {
			a.err = c.serverError(a, r.reply.Failure)
		} else if ctx.Err() != nil && c.caller.Err() == nil {
			a.err = errOutrun
		}
		a.release()
		c.reportAttempt(a)
	}()
	return errHedged
}

// takeRivalsAnswer makes the rival the latest attempt, if it has been answered.
func (c *call) takeRivalsAnswer() bool {
	r := c.rival
	if r == nil {
		return false
	}
	select {
	case <-r.ended:
	default:
		return false
	}
	c.rival, c.ctx = nil, c.caller
	r.stop()
	if !r.won {
		return false
	}
	a := &c.attempt
	*a = r.attempt
	c.server = a.session.addr
	a.err = c.read(a, r.reply)
	a.release()
	c.reportAttempt(a)
	return true
}

// rivalWins waits, when time is up, for a rival whose reply may have begun.
func (c *call) rivalWins() bool {
	if c.rival == nil {
		return false
	}
	<-c.rival.ended
	return c.rival.won
}

func (c *call) dismissRival() {
	r := c.rival
	if r == nil {
		return
	}
	c.rival, c.ctx = nil, c.caller
	r.stop()
	<-r.ended
	if r.won {
		r.attempt.err = errOutrun
		r.attempt.release()
		c.reportAttempt(&r.attempt)
	}
}
