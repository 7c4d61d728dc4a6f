package engine

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

var (
	errHedged = &route.Superseded{Reason: "it is overdue, and another starts beside it"}
	errOutrun = &route.Superseded{Reason: "another was answered first"}
)

// hedgedAttempt waits for its reply in a goroutine of its own, while the call makes other
// attempts. If the reply comes it interrupts them, by ending the call's context.
type hedgedAttempt struct {
	attempt
	outer  context.Context // the call's context before it
	stop   context.CancelFunc
	ended  chan struct{}
	result error // of Receive; set before ended is closed
}

// setAside takes the latest attempt away from the loop.
func (c *Call) setAside(until, limit time.Time) *hedgedAttempt {
	a := &c.attempt
	h := &hedgedAttempt{attempt: *a, outer: c.ctx, ended: make(chan struct{})}
	h.exchange = a.exchange.Detach()
	a.exchange, a.open, a.Kind, a.Err = nil, false, Recalled, errHedged
	c.state.Outcome = rpc.Unknown
	c.ctx, h.stop = context.WithCancel(c.ctx)
	go c.awaitAside(c.ctx, h, until, limit)
	return h
}

func (c *Call) awaitAside(ctx context.Context, h *hedgedAttempt, until, limit time.Time) {
	blocking := h.Wait > 0
	h.result = h.exchange.Receive(ctx, until, limit)
	for blocking && errors.Is(h.result, route.ErrSilent) { // the loop's own attempts look for another server
		h.result = h.exchange.Receive(ctx, until, limit)
	}
	switch {
	case h.result == nil:
		defer h.stop() // after ended is closed, so that the loop finds the answer
	case ctx.Err() != nil && errors.Is(h.result, ctx.Err()):
		h.result = errStillWaiting
	case blocking:
		h.Err = h.result
		c.endAttempt(&h.attempt)
	}
	close(h.ended)
}

// recall stops the goroutine, and returns what has come of the attempt.
func (c *Call) recall(h *hedgedAttempt) error {
	h.stop()
	<-h.ended
	c.ctx = h.outer
	return h.result
}

// takeHedgedAnswer makes the overdue poll the latest attempt, if it has been answered.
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
	if h.result != nil {
		c.dismiss(&c.hedged)
		return false
	}
	c.hedged, c.ctx = nil, h.outer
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
	return c.hedged.result == nil
}

// dismiss ends an attempt that was set aside, if there is one.
func (c *Call) dismiss(slot **hedgedAttempt) {
	h := *slot
	if h == nil {
		return
	}
	*slot = nil
	if err := c.recall(h); errors.Is(err, errStillWaiting) && c.caller.Err() != nil {
		h.Err = c.caller.Err()
	} else {
		h.Err = errOutrun
	}
	c.endAttempt(&h.attempt)
}
