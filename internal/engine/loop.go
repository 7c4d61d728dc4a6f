package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// movePatience is how long a retry waits for a move, rather than go back to a
// server that would hold it for seconds. The new connection ends the pause.
const movePatience = 2 * route.HeadStart

// policy can end a round early, in order to begin another.
type policy interface {
	// allows reports whether the round may use s, or, if s is nil, wait for a connection.
	allows(s *route.Session) bool
	// outlastsSetback reports whether the round goes on after a failure.
	outlastsSetback() bool
}

// Decider is what the loop calls. Only the simulation replaces it, to prove that it notices a wrong decision.
var Decider = Decide

// errRoundOver is returned to the policy that ended the round.
var errRoundOver = errors.New("the round is over")

// Call is one call, from its first attempt to its reply or its error. The zero value is ready to use.
type Call struct {
	engine   *Engine
	exchange Exchange
	caller   context.Context
	ctx      context.Context // the caller's, or a child that ends when a hedged attempt is answered
	start    time.Time
	state    State

	attempt  attempt // the latest
	attempts int
	server   string // the last that was asked

	hedged  *hedgedAttempt // a poll that is overdue; no later attempt blocks, so there is at most one
	silent  *hedgedAttempt // a read that waits on beside a trial
	kept    *keptAttempt   // outlasts the call
	trial   *route.Trial
	doubted *route.RequestKind // what the call's last failure was recorded under

	freshness *Freshness    // of a watch that tracks it
	due       time.Duration // a poll's deadline, from start
	blocking  bool

	retrying    bool          // an attempt has ended, and the loop has yet to pause for it
	pause       time.Duration // before the next attempt
	wakeup      *route.Wakeup // ends that pause
	waitedUntil time.Duration // when the last wait for a reply was meant to end, from start
}

func (c *Call) begin(ctx context.Context, e *Engine, req *Request, x Exchange) {
	*c = Call{} // a literal would be built on the stack, and double what a parked poll holds
	c.engine, c.exchange, c.caller, c.ctx, c.start = e, x, ctx, ctx, time.Now()
	c.state.Request, c.state.Outcome = *req, rpc.NotApplied
}

// run is the one retry loop. It returns nil when the state's round has met its goal.
//
// A parked poll sits beneath it, so large values are passed by pointer: past 4 KiB a goroutine's stack doubles.
func (c *Call) run(p policy) error {
	for {
		if err := c.awaitTurn(); err != nil {
			return err
		}
		if !c.takeHedgedAnswer() && !c.try(p) {
			return errRoundOver
		}
		if done, err := c.decide(p); done {
			return err
		}
	}
}

// decide acts on the latest attempt, and reports whether the round has ended.
func (c *Call) decide(p policy) (done bool, err error) {
	step := Decider(&c.state, &c.attempt.Result, time.Now())
	if c.attempt.Kind != Answered || !c.attempt.stream { // an open stream has yet to show anything
		c.judgeServer(step.Verdict)
	}
	moving := step.Leave != nil && c.engine.Router.Leave(step.Leave, step.Reason)
	if step.Action == Return || step.Action == Fail {
		return true, step.Err
	}
	c.endAttempt(&c.attempt)
	c.retrying, c.pause = true, 0
	if step.Action != Retry {
		c.pause = c.engine.config.Route.Backoff.Pause(c.state.Failures)
	}
	if step.Action == AwaitMove && moving {
		c.pause = max(c.pause, movePatience)
	}
	if step.Setback && !p.outlastsSetback() {
		return true, errRoundOver
	}
	if step.Setback && c.state.Round.AfterPause {
		return true, c.state.unavailable()
	}
	return false, nil
}

// awaitTurn makes the pause that was decided, and fails if there is no time for another attempt.
func (c *Call) awaitTurn() error {
	deadline, retrying := &c.state.Round.Deadline, c.retrying
	c.retrying = false
	if retrying && c.pause > 0 {
		if left := time.Until(deadline.Next(c.attempt.start)); left <= c.pause { // rule 6
			c.pause, c.state.Failures = left, 0 // from the deadline on, every moment is lateness
		}
		sleep(c.ctx, c.pause, c.wakeup.Fired())
	}
	timeIsUp := retrying && !time.Now().Before(deadline.End()) && !c.beginRoundAfterPause() && !c.awaitHedgedAnswer()
	switch {
	case c.caller.Err() != nil:
		return c.state.withCause(contextError(c.caller))
	case timeIsUp:
		return c.state.unavailable()
	default:
		return nil
	}
}

// beginRoundAfterPause gives a read one more attempt, if its time ran out while the client did not run (rule 16).
func (c *Call) beginRoundAfterPause() bool {
	now, last := time.Now(), c.state.Round
	late := min(now.Sub(last.Deadline.End()), now.Sub(c.start)-c.waitedUntil)
	if late <= route.ShortestPause || last.AfterPause || c.state.Request.Kind == rpc.KindWrite {
		return false
	}
	c.state.Round = Round{
		Goal: max(last.Goal, AnyAnswer), NeedsLeader: last.NeedsLeader, Overtime: last.Overtime,
		Deadline: retry.NewDeadline(now, 0, 0, c.engine.config.Grace), AfterPause: true,
	}
	return true
}

// end returns the error that the caller gets.
func (c *Call) end(err error) error {
	c.endAttempt(&c.attempt)
	c.release()
	if err != nil {
		failed := &rpc.Error{Method: c.state.Request.Method, Server: c.server, Attempts: c.attempts, Outcome: c.state.Outcome, Cause: err}
		if err = failed; failed.Outcome == rpc.Unknown {
			failed.Expires = c.exchange.Expires()
		}
	}
	c.reportEnd(err)
	return err
}

// release frees all that the call holds, also after a panic in the request's own methods.
func (c *Call) release() {
	c.attempt.release()
	c.dismiss(&c.silent)
	c.dismiss(&c.hedged)
	c.endTrial(false)
}

func contextError(ctx context.Context) error {
	err := ctx.Err()
	if why := context.Cause(ctx); !errors.Is(err, why) {
		return fmt.Errorf("%w: %w", err, why)
	}
	return err
}
