package engine

import (
	"context"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
)

// Do makes a poll, a read or a write. It returns nil once x holds the reply, or else an *rpc.Error.
func (c *Call) Do(ctx context.Context, e *Engine, req *Request, x Exchange) error {
	c.begin(ctx, e, req, x)
	defer c.release()
	c.beginOnlyRound()
	return c.end(c.run(oneRound{}))
}

func (c *Call) beginOnlyRound() {
	c.reportStart(c.state.Request.Wait > 0 || c.state.Request.MayBeQuiet, c.state.Request.Wait)
	if e, wait := c.engine, c.state.Request.Wait; wait > 0 {
		c.state.Round = Round{Goal: ChangeOrDeadline, Deadline: retry.NewDeadline(c.start, wait, e.config.Slack, e.config.Grace), Overtime: c.timeout()}
	} else { // it is due at once, and Timeout is its whole budget
		c.state.Round = Round{Goal: AnyAnswer, Deadline: retry.NewDeadline(c.start, 0, 0, c.timeout())}
		if e.config.WaitsForLiveServer {
			c.state.Round.Patience, c.state.Round.Overtime = unlimited, unlimited
		}
	}
}

// oneRound is the policy of a single call: it keeps its deadline whatever fails.
type oneRound struct{}

func (oneRound) allows(*route.Session) bool  { return true }
func (oneRound) outlasts(*Result, bool) bool { return true }
