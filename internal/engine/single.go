package engine

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
)

// Do makes a poll, a read or a write. It returns nil once x holds the reply, or else an *rpc.Error.
func (c *Call) Do(ctx context.Context, e *Engine, req *Request, x Exchange) error {
	c.begin(ctx, e, req, x)
	defer c.release()
	c.freshness = req.Freshness
	c.beginOnlyRound()
	return c.end(c.run(oneRound{}))
}

func (c *Call) beginOnlyRound() {
	request, config := &c.state.Request, &c.engine.config
	var jitter time.Duration
	if request.OwnWait {
		jitter = dialect.MaxJitter(request.Wait)
	}
	c.reportStart(request.Wait > 0 || request.MayBeQuiet, request.Wait+jitter)
	round := &c.state.Round
	switch round.Goal = AnyAnswer; {
	case request.Wait > 0:
		round.Goal, round.Overtime = ChangeOrDeadline, c.timeout()
		round.Deadline = retry.NewDeadline(c.start, request.Wait, jitter+config.Slack, jitter+config.Grace)
	case request.Budget > 0:
		round.Deadline = retry.NewDeadline(c.start, 0, 0, min(request.Budget, c.timeout()))
	default: // it is due at once, and Timeout is its whole budget
		if round.Deadline = retry.NewDeadline(c.start, 0, 0, c.timeout()); config.WaitsForLiveServer {
			round.Patience, round.Overtime = unlimited, unlimited
		}
	}
}

// oneRound is the policy of a single call: it keeps its deadline whatever fails.
type oneRound struct{}

func (oneRound) allows(*route.Session) bool  { return true }
func (oneRound) outlasts(*Result, bool) bool { return true }
