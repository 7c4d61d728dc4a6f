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
	inCall  bool
	session *route.Session // of the open stream; nil if there is none
	worked  bool           // that stream has given a frame
}

// Next waits until x holds the next frame, and reports whether it is the first since the
// stream was opened. Otherwise it returns an *rpc.Error, and may be called again.
func (s *Subscription) Next(ctx context.Context, e *Engine, req Request, x Exchange) (first bool, err error) {
	if !s.inCall {
		s.restAfterError(ctx)
		s.call.begin(ctx, e, req, x)
		s.inCall, s.phase = true, reading
		err = s.runRounds(s, s.round)
	}
	for ; err == nil; err = s.reopen() {
		if s.receive() {
			first, s.worked = !s.worked, true
			return first, nil
		}
	}
	s.inCall, s.failed = false, true
	return false, s.call.end(err)
}

// Close ends the stream. The consumer's leaving is not a failure.
func (s *Subscription) Close() {
	if s.inCall {
		s.inCall = false
		s.endStream()
		_ = s.call.end(nil) // it returns the error that it is given
	}
}

func (s *Subscription) round() Round { return Round{Goal: OpenStream, Deadline: s.deadline()} }

// receive sets no time limit: a quiet stream is fine, and a dead connection ends by itself.
func (s *Subscription) receive() bool {
	c := &s.call
	if s.session == nil {
		s.session, s.worked = c.attempt.Session, false
		s.session.BeginStream()
	}
	err := c.ctx.Err()
	if err == nil {
		err = c.exchange.Receive(c.ctx, time.Time{}, time.Time{})
	}
	if err == nil {
		_, err = c.exchange.Decode(c.ctx)
	}
	if err == nil {
		return true
	}
	s.endStream()
	// A stream that worked has ended any outage, and its next opening gets a new budget.
	if s.worked || time.Since(c.attempt.SentAt) > c.engine.KeepAlive+route.SettledAfter {
		s.phase = reading
		c.state.Round, c.state.Cause = s.round(), nil
	}
	c.failAttempt(err)
	return false
}

// reopen hands the stream's failure back to the loop.
func (s *Subscription) reopen() error {
	c := &s.call
	done, err := c.decide(s)
	if !done {
		err = c.run(c.state.Round, s)
	}
	if errors.Is(err, errRoundOver) {
		return s.runRounds(s, s.round)
	}
	return err
}

func (s *Subscription) endStream() {
	if s.session != nil {
		s.session.EndStream()
		s.session = nil
	}
}
