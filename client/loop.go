package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// call is the state of the retry loop. Polls, reads, writes and each round of a
// watch or a subscription all go through it.
type call struct {
	client  *Client
	pool    *pool
	caller  context.Context
	ctx     context.Context // the caller's, or a child that a rival ends by winning
	method  string
	payload payload

	kind       rpc.Kind
	identified bool
	stale      bool   // the request allows it
	floor      uint64 // the request's MinQueryIndex
	start      time.Time
	deadline   retry.Deadline

	attempt  attempt // the latest
	attempts int
	failures int // in a row
	server   string
	cause    error // the last failure
	outcome  rpc.Outcome

	rival     *rival
	doubt     doubt
	remedies  remedies
	following *following // nil in a Call
}

// step is what the loop does after an attempt. The zero value tries again at once.
type step struct {
	done  bool
	err   error // with done
	pause time.Duration
}

var (
	again     = step{}
	succeeded = step{done: true}
)

func failed(err error) step { return step{done: true, err: err} }

// begin fixes the deadline (rule 1). A call that does not block is due at once, with Timeout for its grace.
func (c *call) begin(wait time.Duration) {
	config := &c.pool.config
	c.start = time.Now()
	if wait > 0 {
		c.deadline = retry.NewDeadline(c.start, wait, config.Slack, config.Grace)
	} else {
		c.deadline = retry.NewDeadline(c.start, 0, 0, config.Timeout)
	}
}

// run returns nil once the payload holds the reply.
func (c *call) run() error {
	err := c.retry()
	if err != nil {
		err = &rpc.Error{Method: c.method, Server: c.server, Attempts: c.attempts, Outcome: c.outcome, Cause: err}
	}
	if c.pool.config.Hooks.Call != nil {
		c.report(err)
	}
	return err
}

func (c *call) report(err error) {
	runHook(c.pool, c.pool.config.Hooks.Call, CallEvent{c.caller, c.method, c.attempts, time.Since(c.start), err})
}

func (c *call) retry() error {
	defer c.dismissRival()
	for {
		if c.caller.Err() != nil {
			return c.cancelled()
		}
		news := c.pool.news.Load() // before the attempt, so that none is missed
		if !c.takeRivalsAnswer() {
			c.try()
		}

		var next step
		if c.attempt.err == nil {
			next = c.afterAnswer(&c.attempt)
		} else {
			next = c.afterFailure(&c.attempt)
		}
		if next.done {
			return next.err
		}
		if next.pause > 0 {
			c.pause(next.pause, news)
		}
		if !time.Now().Before(c.deadline.End()) && !c.rivalWins() && c.caller.Err() == nil {
			return c.unavailable()
		}
	}
}

// backOff counts a failure, and pauses for it (rule 6).
func (c *call) backOff() step {
	c.failures++
	return step{pause: c.pool.config.Backoff.Pause(c.failures)}
}

// pause never sleeps through the deadline, or through news that makes a retry worthwhile.
func (c *call) pause(d time.Duration, news *news) {
	now := time.Now()
	if left := c.deadline.Next(c.attempt.start).Sub(now); left <= d {
		d, c.failures = left, 0 // from the deadline on, every moment is lateness
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-news.came:
	case <-c.ctx.Done():
	}
}

// unavailable is the error of a call whose time is up.
func (c *call) unavailable() error {
	switch {
	case c.cause == nil:
		return fmt.Errorf("%w: no server answered in time", rpc.ErrUnavailable)
	case errors.Is(c.cause, rpc.ErrUnavailable):
		return c.cause
	default:
		return fmt.Errorf("%w: %w", rpc.ErrUnavailable, c.cause)
	}
}

// cancelled is the error of a call whose context has ended (rule 5).
func (c *call) cancelled() error {
	err := c.caller.Err()
	if why := context.Cause(c.caller); !errors.Is(err, why) {
		err = fmt.Errorf("%w: %w", err, why)
	}
	if c.cause != nil {
		err = fmt.Errorf("%w; last failure: %w", err, c.cause)
	}
	return err
}
