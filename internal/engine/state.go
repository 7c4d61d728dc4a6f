package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Goal is what ends a round with success.
type Goal uint8

// The goals of a [Round]. Only the first two block.
const (
	ChangeOrDeadline Goal = iota // another index, or any answer from the deadline on
	ChangeOrFullWait             // that, or an answer from a server that used the wait
	AnyAnswer
	NextFrame // of a stream
)

// Round is the terms of one run of the loop. They do not change while it runs (rule 1).
type Round struct {
	Goal Goal
	// NeedsLeader refuses a stale "nothing changed" from a server that knows no leader.
	NeedsLeader bool
	Deadline    retry.Deadline
	// Patience is the least time that an attempt waits for its reply, even past the round's end.
	Patience time.Duration
	// Overtime is how long past the round's end a reply may take while it is arriving, or its link is busy.
	Overtime time.Duration
	// AfterPause marks the round of a read whose time ran out while the client was paused.
	// It ends at its first failure (rule 16).
	AfterPause bool
}

// unlimited is the Overtime of a watch or a subscription, which never gives up a reply that is arriving (rule 15).
// It is also that of a call which waits for a live server.
const unlimited = 50 * 365 * 24 * time.Hour

// Due is the place of the round's requests in a queue.
func (r *Round) Due() time.Time { return r.Deadline.Overdue() }

// End is when the round's time is up.
func (r *Round) End() time.Time { return r.Deadline.End() }

// Limit is the end of its Overtime.
func (r *Round) Limit() time.Time { return r.Deadline.End().Add(r.Overtime) }

// State is all that [Decide] knows of a call. Within a round, nothing else changes it.
type State struct {
	Request Request
	Round   Round
	Grace   time.Duration

	Failures  int   // in a row; it sets the length of a pause
	Cause     error // the last failure
	Outcome   rpc.Outcome
	Rereading bool // the next attempt does not block
	Repeating bool // nor does it while a parked poll is repeated (rule 14)
	Late      bool // the last failure was of an attempt that began after the deadline

	// An answer that may be out of date is put to the leader (rule 7).
	Confirming   bool           // the next attempt asks the leader, with no index
	CanFallBack  bool           // if it cannot be asked, the answer in question is returned
	Suspect      *route.Session // gave the stale answer in question
	SuspectIndex uint64         // of that answer
	Distrusted   *route.Session // gets no more stale requests from this call
}

// ask returns what an attempt should ask of a session now (rules 3, 4, 7 and 14). A trial does not
// block, since only an answer shows that a server serves the call.
func (s *State) ask(session *route.Session, trial bool, now time.Time) (wait time.Duration, stale, repeat bool) {
	if s.Round.Goal <= ChangeOrFullWait {
		wait = s.Round.Deadline.Wait(now)
	}
	if repeat = s.Repeating && wait > 0; repeat || s.Confirming || s.Rereading || trial {
		wait = 0
	}
	return wait, s.Request.Stale && !s.Confirming && session != s.Distrusted, repeat
}

// meetsGoal reports whether the answer ends the round, if it can be believed.
func (s *State) meetsGoal(r *Result, now time.Time) bool {
	switch round := &s.Round; {
	case r.Index != s.Request.Index, r.Differs, r.WaitedInFull, round.Goal == AnyAnswer, round.Deadline.Reached(now):
		return true
	default:
		return round.Goal == ChangeOrFullWait && (r.Wait == 0 && !r.Repeat || r.usedItsWait(now))
	}
}

// confirmWithLeader has the next attempt put r's answer to the leader.
func (s *State) confirmWithLeader(r *Result) Step {
	s.Confirming, s.Repeating, s.Suspect, s.SuspectIndex = true, r.Repeat, nil, r.Index
	s.CanFallBack = r.HasContents && r.Index >= s.Request.Index
	if r.Stale {
		s.Suspect = r.Session
	}
	return Step{Action: Retry}
}

// settleConfirmation returns the server that the leader's answer shows to be behind, if any.
func (s *State) settleConfirmation(r *Result) *route.Session {
	if !s.Confirming || !r.fromLeader() {
		return nil
	}
	s.Confirming, s.CanFallBack = false, false
	if s.Suspect == nil || r.Index <= s.SuspectIndex {
		return nil
	}
	s.Distrusted = s.Suspect
	return s.Suspect
}

func (s *State) noteFailure(r *Result, now time.Time) {
	if r.Session != nil && r.Outcome != rpc.NotApplied { // rule 9
		s.Outcome = rpc.Unknown
	}
	wasLate := s.Late
	s.Late = s.Round.Deadline.Reached(r.Start)
	if s.Late && !wasLate || !r.SentAt.IsZero() && now.Sub(r.SentAt) >= route.SettledAfter { // rule 6: a first failure again
		s.Failures = 0
	}
	if r.NoSession != nil {
		s.Cause = r.NoSession
	} else if r.Kind == Overdue && r.Session == nil && s.Cause == nil {
		s.Cause = errNoDialYet
	}
}

var errNoDialYet = errors.New("no server has answered a dial yet")

// unavailable is the error of a call whose time is up.
func (s *State) unavailable() error {
	switch {
	case s.Cause == nil:
		return fmt.Errorf("%w: no server answered in time", rpc.ErrUnavailable)
	case errors.Is(s.Cause, rpc.ErrUnavailable):
		return s.Cause
	default:
		return fmt.Errorf("%w: %w", rpc.ErrUnavailable, s.Cause)
	}
}

// withCause adds the last failure to a context's error (rule 5).
func (s *State) withCause(err error) error {
	if s.Cause == nil {
		return err
	}
	return fmt.Errorf("%w; last failure: %w", err, s.Cause)
}
