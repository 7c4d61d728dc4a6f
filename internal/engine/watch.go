package engine

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Watch follows one query, with a call for each answer. The zero value is ready to use.
type Watch struct {
	Freshness *Freshness // optional

	series
	hasState bool // a call has succeeded
	parks    bool // this call began with a poll
	// checked gave the last answer. Any other session may lead to a rebuilt cluster,
	// where a poll with the old index would sleep through every write.
	checked *route.Session

	// A server that was found to be behind could not wake a stale poll, so for a while the leader is asked.
	distrusted      *route.Session
	distrustedUntil time.Time
}

// Next returns the index of the next answer, which x then holds: a change, or a server's
// word that there is none. Otherwise it returns an *rpc.Error, and may be called again.
func (w *Watch) Next(ctx context.Context, e *Engine, req *Request, x Exchange) (uint64, error) {
	w.restAfterError(ctx)
	c := &w.call
	c.begin(ctx, e, req, x)
	defer c.release()
	if w.distrusted != nil && c.start.After(w.distrustedUntil) {
		w.distrusted, w.checked = nil, nil // so it is tried with a read before a poll is parked on it
	}
	c.state.Distrusted = w.distrusted
	switch {
	case w.failed && w.phase >= connecting:
		w.phase = outageReported
	case w.failed || !w.hasState || req.Wait == 0:
		w.phase = reading
	default:
		w.phase = parked
	}

	if w.parks, c.freshness = w.phase == parked, w.Freshness; w.parks {
		c.reportStart(true, req.Wait+dialect.MaxJitter(req.Wait))
	} else {
		c.reportStart(false, 0)
	}
	err := c.end(w.runRounds(w, w.round))
	if c.state.Distrusted != w.distrusted {
		w.distrusted, w.distrustedUntil = c.state.Distrusted, time.Now().Add(route.AvoidFor)
	}
	if w.failed = err != nil; w.failed {
		return 0, err
	}
	w.Freshness.NoteAnswer()
	w.hasState, w.checked = true, c.latest.Session
	return c.latest.Index, nil
}

func (w *Watch) round() Round {
	e := w.call.engine
	round := Round{Goal: AnyAnswer, NeedsLeader: w.hasState, Deadline: w.deadline(), Overtime: unlimited}
	switch w.phase {
	case parked: // with room for all of the server's jitter, an idle round is one request
		wait := w.call.state.Request.Wait
		slack := dialect.MaxJitter(wait) + e.config.Slack
		round.Goal, round.Deadline = ChangeOrFullWait, retry.NewDeadline(w.call.start, wait, slack, slack+e.config.Grace)
	case outageReported: // there is nothing left to hide, and a server that is merely slow must get its chance
		round.Patience = w.call.timeout()
	}
	return round
}

func (w *Watch) allows(session *route.Session) bool {
	switch {
	case w.phase == connecting && w.parks && session != nil && session == w.checked: // it was silent, and still holds the poll
		w.phase = parked
	case !w.series.allows(session):
	case session == nil || w.phase >= inOutage:
		return true
	case session.Leaderless() && w.hasState:
		w.phase, w.call.state.Cause = inOutage, rpc.ErrNoLeader // between two rounds
	case session != w.checked && w.phase == parked:
		w.phase = reading
	default:
		return true
	}
	return false
}
