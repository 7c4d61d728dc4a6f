package engine

import (
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// keptAttempt is a watch's suspended attempt, between the call that reports the outage and the
// next one. Its server may only be overloaded, and to ask again would add to the load (rule 17).
type keptAttempt struct {
	attempt
	since time.Time
}

// keepIfSuspended takes the latest attempt away from the loop, if its reply may still come.
func (c *Call) keepIfSuspended() {
	a := &c.attempt
	if !a.suspended || !errors.Is(a.Session.Link.Unusable(), route.ErrSilent) {
		return
	}
	c.dropKept()
	c.kept = &keptAttempt{*a, time.Now()}
	c.kept.exchange, c.kept.Err = a.exchange.Detach(), route.ErrSilent
	a.exchange, a.open = nil, false
}

// takeKept returns the kept attempt, unless the consumer took so long that its reply may be old.
func (c *Call) takeKept() *keptAttempt {
	if c.kept != nil && time.Since(c.kept.since) >= route.SettledAfter {
		c.dropKept()
	}
	kept := c.kept
	c.kept = nil
	return kept
}

// continueKept makes an attempt of the last call the first of this one.
func (c *Call) continueKept(kept *keptAttempt) {
	if kept != nil {
		c.attempts, c.wakeup, c.attempt = 1, c.engine.Router.NextWakeup(), kept.attempt
		c.attempt.number = c.attempts
	}
}

func (c *Call) dropKept() {
	if kept := c.kept; kept != nil {
		c.kept = nil
		c.endAttempt(&kept.attempt)
	}
}
