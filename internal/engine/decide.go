package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

var errDidNotBlock = errors.New("the server answered early, with nothing new")

// Decide says what to do after an attempt, and brings the state up to date. It does no I/O and reads no clock.
func Decide(s *State, r *Result, now time.Time) Step {
	var step Step
	if r.Kind == Answered {
		behind := s.settleConfirmation(r)
		if step = afterAnswer(s, r, now); behind != nil { // rule 13
			step.Leave, step.Reason = behind, route.ReasonBehind
		}
	} else {
		s.noteFailure(r, now)
		step = afterFailure(s, r)
	}
	switch step.Verdict = r.verdict(); { // rule 14
	case r.is(rpc.ErrNoLeader): // rule 13
		step.Leave, step.Reason = r.Session, route.ReasonNoLeader
	case r.Kind == Overruled: // rule 13
		step.Leave, step.Reason = r.Session, route.ReasonBehind
	}
	return step
}

func afterAnswer(s *State, r *Result, now time.Time) Step {
	if r.usedItsWait(now) { // rule 6: the next failure is a first one again
		s.Failures = 0
	}
	s.Rereading = s.Request.Reread && r.Wait > 0 && r.Index > s.Request.Index
	switch meetsGoal := s.meetsGoal(r, now); {
	case s.Request.Kind != rpc.KindQuery:
		return Step{Action: Return}

	case r.Index < s.Request.Index && !r.fromLeader(): // rule 7: a lower index
		return s.confirmWithLeader(r)
	case r.Index == 1 && r.Stale && meetsGoal: // rule 7: a stale empty state
		return s.confirmWithLeader(r)
	case r.Index == s.Request.Index && r.Stale && r.Leaderless && s.Round.NeedsLeader: // rule 8
		return s.setback(rpc.ErrNoLeader, s.alwaysPause(Pause))
	case r.Index == s.Request.Index && r.Stale && r.Differs: // rule 18: which of the two is newer?
		return s.confirmWithLeader(r)
	case s.Rereading: // rule 18
		return Step{Action: Retry}

	case meetsGoal: // rule 2
		return Step{Action: Return}
	case r.usedItsWait(now), r.Trial: // rules 3 and 14: some of the wait is left
		s.Failures, s.Cause = 0, nil
		return Step{Action: Retry}
	default: // rule 3: without a pause this would spin
		s.Cause = errDidNotBlock
		return Step{Action: s.alwaysPause(Pause)}
	}
}

// afterFailure does not retry an error that it does not recognise.
func afterFailure(s *State, r *Result) Step {
	switch {
	case r.Kind == Cancelled: // rule 5
		return fail(s.withCause(r.Err))
	case r.Kind == Local:
		return fail(r.Err)
	case s.Request.Kind == rpc.KindWrite && s.Outcome == rpc.Unknown: // rule 9
		return fail(inDoubt(r))

	case r.Kind == Recalled: // rules 8 and 13
		if why, _ := errors.AsType[*route.Superseded](r.Err); why.Cause != nil {
			return s.setback(why.Cause, Retry)
		}
		return Step{Action: Retry}
	case r.Kind == Overdue: // rule 4; the loop ends the call if its time is up
		if s.Cause == nil && r.Leaderless {
			s.Cause = rpc.ErrNoLeader
		}
		return Step{Action: Retry}

	case r.Kind == Lost: // rule 6; the router paces the dials
		return s.setback(r.Err, Retry)
	case r.Kind == Dropped, r.is(rpc.ErrUnavailable): // rule 6
		return s.setback(r.Err, s.backOff())
	case r.is(rpc.ErrNoLeader), r.Kind == Overruled: // rule 6
		return s.setback(r.Err, s.alwaysPause(AwaitMove))
	case r.is(rpc.ErrRateLimited): // rule 6
		return s.setback(r.Err, s.alwaysPause(Pause))
	case r.Kind == NoPath && r.RegionState != RegionUnknown: // rules 6 and 14
		return s.setback(r.Err, s.backOff())
	case r.Kind == Corrected: // rule 6: another token, or a region. What was corrected is not the cause of a later failure
		return Step{Action: Retry}
	case r.is(rpc.ErrPermissionDenied) && r.Stale: // rule 6: a Nomad server that has just started denies valid tokens
		s.Distrusted = r.Session
		return Step{Action: Retry}
	default:
		return fail(r.Err)
	}
}

// inDoubt is the error of a write that may have applied.
func inDoubt(r *Result) error {
	if r.Kind == Lost || r.Kind == Dropped || r.Kind == Overdue {
		return fmt.Errorf("%w: %w; the write may have applied, or may still", rpc.ErrUnavailable, r.Err)
	}
	return r.Err
}
