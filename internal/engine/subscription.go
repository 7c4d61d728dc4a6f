package engine

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// Subscription keeps a stream open. One call lasts from an opening to the next
// error that the consumer must hear of. The zero value is ready to use.
type Subscription struct {
	series
	inCall bool
	worked *attempt // gave the last frame
}

// Next waits until x holds the next frame, and reports whether it is the first since the
// stream was opened. It returns [route.ErrFinished] at the stream's end. Otherwise it returns an *rpc.Error, and may be called again.
func (s *Subscription) Next(ctx context.Context, e *Engine, req *Request, x Exchange) (first bool, err error) {
	c := &s.call
	if s.inCall {
		c.action = WaitOn
		err = c.run(s)
	} else {
		s.restAfterError(ctx)
		c.begin(ctx, e, req, x)
		c.reportStart(true, 0)
		s.inCall, s.phase, s.worked, err = true, reading, nil, errRoundOver
	}
	if errors.Is(err, errRoundOver) {
		err = s.runRounds(s, s.round)
	}
	switch {
	case err == nil:
		first, s.worked = s.worked != c.latest, c.latest
		return first, nil
	case errors.Is(err, route.ErrFinished):
		return false, err
	default:
		s.inCall, s.failed = false, true
		return false, c.end(err)
	}
}

// Close ends the stream. The consumer's leaving is not a failure.
func (s *Subscription) Close() {
	if s.inCall {
		s.inCall = false
		_ = s.call.end(nil) // it returns the error that it is given
	}
}

func (s *Subscription) round() Round {
	return Round{Goal: NextFrame, Deadline: s.deadline(), Overtime: unlimited}
}

// outlasts gives a new budget to the next opening of a stream that worked. Such a stream has ended any outage.
func (s *Subscription) outlasts(r *Result, setback bool) bool {
	lasted := !r.SentAt.IsZero() && time.Since(r.SentAt) > s.call.engine.config.KeepAlive+route.SettledAfter
	if !lasted && (s.worked == nil || r != &s.worked.Result) {
		return s.series.outlasts(r, setback)
	}
	s.phase = reading
	s.series.outlasts(r, setback)
	return false
}
