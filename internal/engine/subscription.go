package engine

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// Subscription keeps a stream open. One call lasts from an opening to the next
// error that the consumer must hear of. The zero value is ready to use.
type Subscription struct {
	series
	inCall  bool
	opening int  // the number of the attempt whose stream is being read
	worked  bool // that stream has given a frame
}

// Next waits until x holds the next frame, and reports whether it is the first since the
// stream was opened. It returns [route.ErrFinished] at the stream's end. Otherwise it returns an *rpc.Error, and may be called again.
func (s *Subscription) Next(ctx context.Context, e *Engine, req *Request, x Exchange) (first bool, err error) {
	if !s.inCall {
		s.restAfterError(ctx)
		s.call.begin(ctx, e, req, x)
		s.call.reportStart(true, 0)
		s.inCall, s.phase, s.opening = true, reading, 0
		err = s.runRounds(s, s.round)
	}
	for ; err == nil; err = s.reopen() {
		if err := s.receive(); err == nil {
			first, s.worked = !s.worked, true
			return first, nil
		} else if errors.Is(err, route.ErrFinished) {
			return false, err
		}
	}
	s.inCall, s.failed = false, true
	return false, s.call.end(err)
}

// Close ends the stream. The consumer's leaving is not a failure.
func (s *Subscription) Close() {
	if s.inCall {
		s.inCall = false
		_ = s.call.end(nil) // it returns the error that it is given
	}
}

func (s *Subscription) round() Round {
	return Round{Goal: OpenStream, Deadline: s.deadline(), Overtime: unlimited}
}

// receive decodes a frame. After an error the stream is finished, or the attempt has failed or is suspended.
func (s *Subscription) receive() error {
	c, a := &s.call, &s.call.attempt
	if s.opening != a.number {
		s.opening, s.worked = a.number, false
	}
	err := s.awaitFrame()
	if err == nil {
		_, _, err = c.exchange.Decode(c.ctx)
	}
	if err == nil || errors.Is(err, route.ErrFinished) {
		if !s.worked {
			s.judgeServed()
		}
		return err
	}
	// A stream that worked has ended any outage, and its next opening gets a new budget.
	if s.worked || time.Since(a.SentAt) > c.engine.config.KeepAlive+route.SettledAfter {
		s.phase = reading
		c.state.Round, c.state.Cause = s.round(), nil
	}
	if a.suspended = errors.Is(err, route.ErrSilent) && !a.Trial; !a.suspended {
		c.failAttempt(err)
	}
	return err
}

// awaitFrame sets no time limit: a quiet stream is fine, and a dead connection ends by itself.
func (s *Subscription) awaitFrame() error {
	c, a := &s.call, &s.call.attempt
	// A slow consumer always has a frame waiting, so the link would never tell it to leave. It still
	// gets the last frames of a server that has failed or is shutting down.
	switch why := a.Session.Link.Unusable(); {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case c.engine.Router.Context().Err() != nil:
		return rpc.ErrClosed
	case errors.Is(why, route.ErrSuperseded) && !errors.Is(why, route.ErrGoingAway):
		return why
	}
	if a.Trial {
		err := c.exchange.Receive(c.ctx, a.SentAt.Add(c.trial.Patience), time.Time{})
		if !errors.Is(err, route.ErrOverdue) {
			return err
		}
		s.judgeServed() // it has not refused the stream
	}
	return c.exchange.Receive(c.ctx, time.Time{}, time.Time{})
}

func (s *Subscription) judgeServed() {
	s.call.judgeServer(Served)
	s.call.attempt.Trial = false
}

// reopen hands the attempt back to the loop.
func (s *Subscription) reopen() (err error) {
	c, done := &s.call, false
	if !c.attempt.suspended {
		done, err = c.decide(s)
	}
	if !done {
		err = c.run(s)
	}
	if errors.Is(err, errRoundOver) {
		return s.runRounds(s, s.round)
	}
	return err
}
