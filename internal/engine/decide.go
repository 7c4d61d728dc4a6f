package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

var (
	errDidNotBlock   = errors.New("the server answered early, with nothing new")
	errStreamStalled = errors.New("the server has stopped sending on the stream")
)

// Decide says what to do next, and brings the state up to date. It does no I/O and reads no clock.
func Decide(s *State, r *Result, now time.Time) (step Step) {
	switch {
	case s.CanFallBack && r.leaderFailed(): // rule 20
		return Step{Action: Return}
	case r.isOpen():
		s.Outcome = rpc.Unknown
		step = whileOpen(s, r, now)
	case r.Kind == TimeUp:
		step = whenTimeIsUp(s, r, now)
	case r.Kind == Answered && r.fromLeader() && r.NamesNoLeader && (s.Confirming || r.Index < s.Request.Index): // rule 7: it confirms nothing
		step, s.CanFallBack = s.setback(r, rpc.ErrNoLeader, s.alwaysPause(AwaitMove)), false
		step.Leave, step.Reason = r.Session, route.ReasonNoLeader
		return step
	case r.Kind == Answered:
		behind := s.settleConfirmation(r)
		if step = afterAnswer(s, r, now); behind != nil { // rule 13
			step.Leave, step.Reason = behind, route.ReasonBehind
		}
		step.Verdict = r.verdict()
	default:
		s.noteFailure(r, now)
		step = afterFailure(s, r)
		step.Verdict = r.verdict()
	}

	switch {
	case (r.Kind == Begun || r.Kind == Answered) && r.Repeat: // rule 14: a poll outlasts its repeat
		step.Drop = DropReads
	case r.Kind == Begun, r.Kind == Answered: // rule 4
		step.Drop = DropPolls
	case r.is(rpc.ErrNoLeader): // rule 13
		step.Leave, step.Reason = r.Session, route.ReasonNoLeader
	case r.Finding == Overruled: // rule 13
		step.Leave, step.Reason = r.Session, route.ReasonBehind
	}
	step.Elsewhere = step.Verdict == Errored || step.Verdict == Doubted || r.Trial && step.Verdict != Served // rule 14
	return step
}

// whileOpen is for an attempt that has no answer yet, and has not failed.
func whileOpen(s *State, r *Result, now time.Time) Step {
	switch stream := s.Round.Goal == NextFrame; {
	case r.Kind == Begun:
		return Step{Action: WaitOn}
	case r.Kind == Chosen: // rule 14
		s.Repeating = true
		return Step{Action: Retry, KeepOpen: true}
	case r.Kind == Displaced: // rule 21: its server would go on counting it
		step := afterRecall(s, r)
		step.KeepOpen = step.Action != Fail
		return step

	case r.Kind == Silent && (r.Trial || s.Request.Holder): // rules 14 and 20
		return s.setback(r, r.Err, Retry)
	case r.Kind == Silent: // rule 17: its server may only be overloaded
		s.Cause = r.Err
		return Step{Action: Reconnect, KeepOpen: true}

	case r.Wait > 0: // rule 4: most likely its server held it through an election, and started the wait late
		return Step{Action: Retry, KeepOpen: true}
	case r.Paused: // rule 16
		return Step{Action: WaitOn}
	case stream && r.Trial: // rule 14: the other server has not refused it
		return Step{Action: WaitOn, Verdict: Served}
	case stream: // rule 14: two heartbeats are missing
		step := s.setback(r, errStreamStalled, Retry)
		step.Verdict = Doubted
		return step
	case r.Leaderless, !now.Before(s.Round.End()): // an election explains it, or no time is left for a trial
		return Step{Action: WaitOn}
	default: // rule 14
		return Step{Action: Retry, KeepOpen: true, Verdict: Doubted}
	}
}

func whenTimeIsUp(s *State, r *Result, now time.Time) Step {
	switch {
	case r.Paused && !s.Round.AfterPause && s.Request.Kind != rpc.KindWrite: // rule 16: one more attempt
		round := &s.Round
		round.Goal, round.Patience, round.AfterPause = max(round.Goal, AnyAnswer), 0, true
		round.Deadline = retry.NewDeadline(now, 0, 0, s.Grace)
		return Step{Action: Retry}
	case r.Beside: // rules 4 and 15: a reply may have begun, or be waiting behind others
		return Step{Action: AwaitOpen}
	default:
		return fail(s.unavailable())
	}
}

func afterAnswer(s *State, r *Result, now time.Time) Step {
	if r.usedItsWait(now) { // rule 6: the next failure is a first one again
		s.Failures = 0
	}
	s.Repeating, s.Rereading = false, s.Request.Reread && r.Wait > 0 && r.Index > s.Request.Index
	switch meetsGoal := s.meetsGoal(r, now); {
	case s.Request.Kind != rpc.KindQuery:
		s.Cause = nil // a stream goes on
		return Step{Action: Return}

	case r.Index < s.Request.Index && !r.fromLeader(): // rule 7: a lower index
		return s.confirmWithLeader(r)
	case r.Index == 1 && r.Stale && meetsGoal && (!r.HasContents || !r.NamesNoLeader): // rules 7 and 20: a stale empty state
		return s.confirmWithLeader(r)
	case r.Index == s.Request.Index && r.Stale && r.Leaderless && s.Round.NeedsLeader: // rule 8
		return s.setback(r, rpc.ErrNoLeader, s.alwaysPause(Pause))
	case r.Index == s.Request.Index && r.Stale && r.Differs: // rule 18: which of the two is newer?
		return s.confirmWithLeader(r)
	case s.Rereading: // rule 18
		return Step{Action: Retry}

	case meetsGoal: // rule 2
		return Step{Action: Return}
	case r.usedItsWait(now), r.Trial, r.Repeat, r.Paced: // rules 3, 14, 21 and 22: some of the wait is left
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
	case r.Kind == Local, r.Finding == Final:
		return fail(r.Err)
	case s.Request.Kind == rpc.KindWrite && s.Outcome == rpc.Unknown: // rule 9
		return fail(inDoubt(r))
	case s.Request.Holder && r.Session == nil: // rule 20
		return fail(s.unavailable())

	case r.Kind == Recalled:
		return afterRecall(s, r)
	case r.Kind == Overdue: // rule 4; the loop then says whether time is up
		if s.Cause == nil && r.Leaderless {
			s.Cause = rpc.ErrNoLeader
		}
		return Step{Action: Retry}

	case r.Kind == Lost: // rule 6; the router paces the dials
		return s.setback(r, r.Err, Retry)
	case r.mayPass(): // rules 6 and 14
		return s.setback(r, r.Err, s.backOff())
	case r.is(rpc.ErrNoLeader), r.Finding == Overruled: // rule 6
		return s.setback(r, r.Err, s.alwaysPause(AwaitMove))
	case r.is(rpc.ErrRateLimited): // rule 6
		return s.setback(r, r.Err, s.alwaysPause(Pause))
	case r.Finding == Corrected: // rule 6: another token, or a region. What was corrected is not the cause of a later failure
		return Step{Action: Retry}
	case r.Repeat: // rule 14: the server serves calls, and the poll will have its own answer
		s.Repeating, s.Confirming = false, false
		return Step{Action: Retry}
	case r.is(rpc.ErrPermissionDenied) && r.Stale: // rule 6: a Nomad server that has just started denies valid tokens
		s.Distrusted = r.Session
		return Step{Action: Retry}
	default:
		return fail(r.Err)
	}
}

func afterRecall(s *State, r *Result) Step {
	if errors.Is(r.Err, route.ErrWoken) { // rule 22
		s.Rereading = true
		return Step{Action: Retry}
	}
	s.Repeating = false // rules 8 and 13: the poll was recalled too
	if why, _ := errors.AsType[*route.Superseded](r.Err); why.Cause != nil {
		return s.setback(r, why.Cause, Retry)
	}
	return Step{Action: Retry}
}

// inDoubt is the error of a write that may have applied.
func inDoubt(r *Result) error {
	if r.Kind == Lost || r.Kind == Dropped || r.Kind == Overdue {
		return fmt.Errorf("%w: %w; the write may have applied, or may still", rpc.ErrUnavailable, r.Err)
	}
	return r.Err
}
