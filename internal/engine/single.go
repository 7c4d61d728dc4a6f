package engine

import (
	"context"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
)

// Do makes a poll, a read or a write. It returns nil once x holds the reply, or else an *rpc.Error.
func (c *Call) Do(ctx context.Context, e *Engine, req Request, x Exchange) error {
	c.begin(ctx, e, req, x)
	defer c.release()
	// A call that does not block is due at once, and Timeout is its whole budget.
	round := Round{Goal: AnyAnswer, Deadline: retry.NewDeadline(c.start, 0, 0, e.Timeout)}
	if req.Wait > 0 {
		round = Round{Goal: ChangeOrDeadline, Deadline: retry.NewDeadline(c.start, req.Wait, e.Slack, e.Grace), Overtime: e.Timeout}
	}
	return c.end(c.run(round, oneRound{}))
}

// oneRound is the policy of a single call: it keeps its deadline whatever fails.
type oneRound struct{}

func (oneRound) allows(*route.Session) bool { return true }
func (oneRound) outlastsSetback() bool      { return true }
