package engine

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
)

const (
	// lastTry is the time given to the attempt that is made when an outage has lasted for Grace.
	lastTry = 500 * time.Millisecond
	// minErrorInterval is the least time between two errors that no retry cures.
	minErrorInterval = time.Second
)

// phase is the state of a watch or a subscription.
type phase uint8

const (
	reading        phase = iota // asking without blocking, or opening a stream, for up to Timeout
	parked                      // a watch is waiting for a change
	connecting                  // an outage, unless a dial succeeds
	inOutage                    // since a failure; only an answer ends it, so nothing blocks
	outageReported              // the consumer has been told
)

// series is the policy that a watch and a subscription share. Neither has a deadline
// to keep. Each phase is a round of its own, and an outage is reported after Grace.
type series struct {
	call   Call
	phase  phase
	failed bool // the last call did
}

func (s *series) allows(session *route.Session) bool {
	switch {
	case session == nil && s.phase < connecting:
		s.phase = connecting
	case session != nil && s.phase == connecting:
		s.phase = reading
	default:
		return true
	}
	return false
}

func (s *series) outlasts(_ *Result, setback bool) bool {
	if !setback || s.phase >= inOutage {
		return true
	}
	s.phase = inOutage
	return false
}

// deadline is that of a round that begins now, and does not block. It is due only at its end, so that in a queue it lets calls go first.
func (s *series) deadline() retry.Deadline {
	e := s.call.engine
	if s.phase >= connecting {
		return retry.NewDeadline(time.Now(), e.config.Grace, 0, lastTry)
	}
	return retry.NewDeadline(time.Now(), s.call.timeout(), 0, 0)
}

// runRounds runs a round for each phase, until one ends the call.
func (s *series) runRounds(p policy, next func() Round) error {
	for {
		s.call.state.Round = next()
		if err := s.call.run(p); !errors.Is(err, errRoundOver) {
			return err
		}
	}
}

// restAfterError spaces errors out, unless the last call took that long by itself.
func (s *series) restAfterError(ctx context.Context) {
	if !s.failed {
		return
	}
	e, deadline, now := s.call.engine, &s.call.state.Round.Deadline, time.Now()
	rest := max(e.config.Grace, minErrorInterval)
	switch {
	case s.phase >= connecting && deadline.Reached(now):
		rest = 0
	case !now.Before(deadline.End()): // a server hung
		rest -= now.Sub(s.call.start)
	}
	if rest > 0 {
		e.Sleep(ctx, rest)
	}
}
