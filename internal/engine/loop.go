package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// movePatience is how long a retry waits for a move, rather than go back to a
// server that would hold it for seconds. The new connection ends the pause.
const movePatience = 2 * route.HeadStart

// policy can end a round early, in order to begin another.
type policy interface {
	// allows reports whether the round may use s, or, if s is nil, wait for a connection.
	allows(s *route.Session) bool
	// outlasts reports whether the round goes on after a step that is not [Return].
	outlasts(r *Result, setback bool) bool
}

// errRoundOver is returned to the policy that ended the round.
var errRoundOver = errors.New("the round is over")

// Call is one call, from its first attempt to its reply or its error. The zero value is ready to use.
type Call struct {
	engine   *Engine
	exchange Exchange
	caller   context.Context
	ctx      context.Context // the caller's, or a child that ends when an open attempt is answered
	start    time.Time
	state    State

	first    attempt    // spares most calls an allocation
	latest   *attempt   // the one that the loop is at
	open     []*attempt // others, which it keeps open
	watchers *watchers
	attempts int32
	server   string // the last that was asked

	// What the last step left to do.
	action    Action
	elsewhere bool
	errored   bool               // by the last attempt's verdict
	doubt     *route.RequestKind // what a trial would be for
	pause     time.Duration
	wakeup    *route.Wakeup // ends that pause

	ranUntil  time.Duration // from start; see noteWaited
	replySize int32         // of the last, even if that was an earlier call's
	freshness *Freshness    // of a watch that tracks it
	report    report
}

func (c *Call) begin(ctx context.Context, e *Engine, req *Request, x Exchange) {
	size := c.replySize
	*c = Call{} // a literal would be built on the stack, and double what a parked poll holds
	c.engine, c.exchange, c.caller, c.ctx, c.start, c.replySize = e, x, ctx, ctx, time.Now(), size
	c.state.Request, c.state.Outcome, c.state.Grace = *req, rpc.NotApplied, e.config.Grace
}

// run is the one retry loop. It returns nil when the state's round has met its goal.
//
// A parked poll sits beneath it, so large values are passed by pointer: past 4 KiB a goroutine's stack doubles.
func (c *Call) run(p policy) error {
	for {
		a, err := c.next(p)
		switch {
		case a == nil:
			return errRoundOver
		case errors.Is(err, errTimeUp):
			a.Kind = TimeUp
		case err != nil:
			c.failAttempt(a, err)
		default:
			a = c.await(a)
		}
		if done, err := c.decide(p, a); done {
			return err
		}
	}
}

// await sends an attempt if it is new. It returns the first of the call's attempts about which there is something to decide.
func (c *Call) await(a *attempt) *attempt {
	if c.latest = a; !a.unread {
		c.watchOpen()
	}
	var err error
	if a.wire == nil {
		if err = c.prepare(a); err == nil {
			err = c.send(a)
		}
	}
	sent := err == nil
	if sent {
		err = c.wait(a)
	}
	if len(c.open) > 0 {
		if answered := c.firstAnswered(a, err); answered != a {
			a, c.latest, sent, err = answered, answered, true, c.wait(answered)
		}
	}
	if sent {
		c.describe(a, err)
	} else {
		c.noteWaited(c.state.Round.End(), err)
		c.failAttempt(a, err)
	}
	return a
}

// decide does at once what can be done of the next step, and reports whether the round has ended.
func (c *Call) decide(p policy, a *attempt) (done bool, err error) {
	a.Beside = c.takesAnswerBeside()
	step := Decide(&c.state, &a.Result, time.Now())
	if a.Session != nil {
		c.latest, c.server = a, a.Session.Addr
	}
	c.judgeServer(a, &step)
	moving := step.Leave != nil && c.engine.Router.Leave(step.Leave, step.Reason)
	if len(c.open) > 0 && step.Drop != 0 {
		c.dropOpen(step.Drop, errOutrun)
	}
	if c.action = step.Action; step.Action == Return || step.Action == WaitOn {
		return step.Action == Return, nil
	}

	if c.elsewhere, c.errored = step.Elsewhere, step.Verdict == Errored; step.KeepOpen {
		c.open = append(c.open, a)
	} else {
		c.dropAttempt(a, a.Err)
	}
	c.report.noteStep(a, &step)
	if step.Action == Pause || step.Action == AwaitMove {
		c.pause = c.engine.config.Route.Backoff.Pause(c.state.Failures)
	}
	if step.Action == AwaitMove && moving {
		c.pause = max(c.pause, movePatience)
	}
	if (step.Action != Fail || step.Setback) && !p.outlasts(&a.Result, step.Setback) {
		c.action = 0
		return true, errRoundOver
	}
	return step.Action == Fail, step.Err
}

// end returns the error that the caller gets.
func (c *Call) end(err error) error {
	if c.dropOpen(DropAll, cmp.Or(err, error(errOutrun))); c.latest != nil {
		c.dropAttempt(c.latest, err)
	}
	if err != nil {
		failed := &rpc.Error{Method: c.state.Request.Method, Server: c.server, Attempts: int(c.attempts), Outcome: c.state.Outcome, Cause: err}
		if err = failed; failed.Outcome == rpc.Unknown {
			failed.Expires = c.exchange.Expires()
		}
	}
	c.reportEnd(err)
	return err
}

// release frees what the call still holds after a panic in the request's own methods.
func (c *Call) release() {
	if answered := c.stopWatching(); answered != nil {
		c.dropAttempt(answered, errOutrun)
	}
	if c.dropOpen(DropAll, errOutrun); c.latest != nil {
		c.latest.release()
		c.latest.endTrial(false)
	}
}

func contextError(ctx context.Context) error {
	err := ctx.Err()
	if why := context.Cause(ctx); !errors.Is(err, why) {
		return fmt.Errorf("%w: %w", err, why)
	}
	return err
}
