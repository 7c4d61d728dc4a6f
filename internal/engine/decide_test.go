package engine

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Every poll here starts at start with index 10, and is due a minute later.
var (
	start  = time.Unix(0, 0)
	server = new(route.Session)
)

func poll(adjust ...func(*State)) State {
	s := State{
		Request: Request{Kind: rpc.KindQuery, Index: 10, Wait: time.Minute},
		Round:   Round{Goal: ChangeOrDeadline, Deadline: retry.NewDeadline(start, time.Minute, 0, time.Second)},
		Outcome: rpc.NotApplied, Grace: time.Second,
	}
	for _, f := range adjust {
		f(&s)
	}
	return s
}

func asWrite(s *State)      { s.Request, s.Round.Goal = Request{Kind: rpc.KindWrite}, AnyAnswer }
func asWatch(s *State)      { s.Round.Goal, s.Round.NeedsLeader = ChangeOrFullWait, true }
func asIdempotent(s *State) { s.Request, s.Round.Goal = Request{Kind: rpc.KindIdempotent}, AnyAnswer }
func asStream(s *State)     { s.Request, s.Round.Goal = Request{Kind: rpc.KindRead}, NextFrame }
func asHolder(s *State)     { s.Request.Holder = true }
func afterPause(s *State)   { s.Round.AfterPause = true }
func repeating(s *State)    { s.Repeating = true }
func rereads(s *State)      { s.Request.Reread = true }
func asEmpty(s *State)      { s.Request.Index = 1 }

func failedBefore(s *State) { s.Failures, s.Cause = 3, io.ErrNoProgress }
func confirming(s *State)   { s.Confirming, s.Suspect, s.SuspectIndex = true, server, 7 }

func answer(index uint64, wait time.Duration, adjust ...func(*Result)) Result {
	return adjusted(Result{Kind: Answered, Index: index, Wait: wait}, adjust)
}

func failure(kind Kind, err error, adjust ...func(*Result)) Result {
	return adjusted(Result{Kind: kind, Err: err, Outcome: rpc.Unknown}, adjust)
}

// still is the result of an attempt that is open, or of none.
func still(kind Kind, wait time.Duration, adjust ...func(*Result)) Result {
	return adjusted(Result{Kind: kind, Wait: wait, Err: route.ErrSilent}, adjust)
}

func adjusted(r Result, adjust []func(*Result)) Result {
	r.Session, r.Start, r.SentAt = server, start, start
	for _, f := range adjust {
		f(&r)
	}
	return r
}

func stale(r *Result)      { r.Stale = true }
func leaderless(r *Result) { r.Leaderless = true }
func trial(r *Result)      { r.Trial = true }
func differs(r *Result)    { r.Differs = true }
func refused(r *Result)    { r.Outcome = rpc.NotApplied }

func repeat(r *Result)      { r.Repeat = true }
func paused(r *Result)      { r.Paused = true }
func beside(r *Result)      { r.Beside = true }
func unconnected(r *Result) { r.Session, r.NoSession = nil, io.ErrClosedPipe }

func namesNoLeader(r *Result) { r.NamesNoLeader = true }
func contents(r *Result)      { r.HasContents = true }
func waitedInFull(r *Result)  { r.WaitedInFull = true }
func paced(r *Result)         { r.Paced = true }
func canFallBack(s *State)    { s.CanFallBack = true }

func found(finding Finding) func(*Result) { return func(r *Result) { r.Finding = finding } }

func noPath(state RegionState) Result {
	return failure(Rejected, io.EOF, found(NoPath), func(r *Result) { r.RegionState = state })
}

func TestDecide(t *testing.T) {
	const minute = time.Minute
	moved := &route.Superseded{Reason: "moved"}
	for _, row := range []struct {
		name   string
		state  State
		result Result
		after  time.Duration

		action              Action
		setback             bool
		errs                []error // that the step's error matches
		leave               string
		failures            int
		cause               error
		confirming          bool
		distrusted          bool
		keepOpen, repeating bool
	}{
		{name: "2: a change returns", state: poll(), result: answer(11, minute), action: Return},
		{name: "2: no change returns at the deadline", state: poll(), result: answer(10, minute), after: minute, action: Return},
		{name: "2: and not before", state: poll(), result: answer(10, minute), after: minute - 1, action: Retry},
		{name: "2: a watch takes a capped wait", state: poll(asWatch), result: answer(10, minute), after: time.Second, action: Return},
		{name: "3: a wait that was used ends a run of failures", state: poll(failedBefore), result: answer(10, minute), after: time.Second, action: Retry},
		{name: "6: so does one that the leader must confirm", state: poll(failedBefore), result: answer(7, minute), after: time.Second, action: Retry, confirming: true, cause: io.ErrNoProgress},
		{name: "3: a server that did not block", state: poll(), result: answer(10, minute), action: Pause, failures: 2, cause: errDidNotBlock},
		{name: "3: also under a watch", state: poll(asWatch), result: answer(10, minute), action: Pause, failures: 2, cause: errDidNotBlock},
		{name: "4: a poll that is quiet gets a second attempt", state: poll(), result: still(Quiet, minute), after: minute, action: Retry, keepOpen: true},
		{name: "4: a reply that has begun is waited for", state: poll(), result: still(Begun, minute), action: WaitOn},
		{name: "4: time is up", state: poll(failedBefore), result: still(TimeUp, 0), action: Fail, errs: []error{rpc.ErrUnavailable, io.ErrNoProgress}, failures: 3, cause: io.ErrNoProgress},
		{name: "4: with no connection, a dial says why", state: poll(), result: failure(Overdue, route.ErrOverdue, unconnected), action: Retry, cause: io.ErrClosedPipe},
		{name: "4: overdue", state: poll(), result: failure(Overdue, route.ErrOverdue), action: Retry},
		{name: "4: overdue with no leader", state: poll(), result: failure(Overdue, route.ErrOverdue, leaderless), action: Retry, cause: rpc.ErrNoLeader},
		{
			name: "5: the context's error has the last cause", state: poll(failedBefore), result: failure(Cancelled, context.Canceled),
			action: Fail, errs: []error{context.Canceled, io.ErrNoProgress}, failures: 3, cause: io.ErrNoProgress,
		},

		{name: "6: a lost connection", state: poll(), result: failure(Lost, route.ErrLost), action: Retry, setback: true, cause: route.ErrLost},
		{name: "6: a dropped request", state: poll(), result: failure(Dropped, io.EOF), action: Pause, setback: true, failures: 1, cause: io.EOF},
		{name: "6: failures add up", state: poll(failedBefore), result: failure(Rejected, rpc.ErrUnavailable), action: Pause, setback: true, failures: 4, cause: rpc.ErrUnavailable},
		{name: "6: until an attempt lasts", state: poll(failedBefore), result: failure(Rejected, rpc.ErrUnavailable), after: time.Second, action: Pause, setback: true, failures: 1, cause: rpc.ErrUnavailable},
		{
			name: "6: or the deadline has come", state: poll(failedBefore), result: failure(Dropped, io.EOF, func(r *Result) { r.Start, r.SentAt = start.Add(minute), start.Add(minute) }),
			after: minute, action: Pause, setback: true, failures: 1, cause: io.EOF,
		},
		{name: "6: a region that could not be learned", state: poll(), result: failure(Rejected, io.EOF, found(Unsolved)), action: Pause, setback: true, failures: 1, cause: io.EOF},
		{name: "6: a rate limit always pauses", state: poll(), result: failure(Rejected, rpc.ErrRateLimited), action: Pause, setback: true, failures: 2, cause: rpc.ErrRateLimited},
		{name: "6: another token", state: poll(), result: failure(Rejected, rpc.ErrPermissionDenied, found(Corrected)), action: Retry},
		{name: "6: a denial", state: poll(), result: failure(Rejected, rpc.ErrPermissionDenied), action: Fail, errs: []error{rpc.ErrPermissionDenied}},
		{name: "6: a stale read's denial goes to the leader", state: poll(), result: failure(Rejected, rpc.ErrPermissionDenied, stale), action: Retry, distrusted: true},
		{name: "6: an application's error", state: poll(), result: failure(Rejected, io.EOF), action: Fail, errs: []error{io.EOF}},
		{name: "6: the client's own failure, whatever it wraps", state: poll(), result: failure(Local, rpc.ErrUnavailable), action: Fail, errs: []error{rpc.ErrUnavailable}},

		{name: "7: a lower index from a poll", state: poll(), result: answer(7, minute), after: minute, action: Retry, confirming: true},
		{name: "7: a lower index from a stale read", state: poll(), result: answer(7, 0, stale), action: Retry, confirming: true},
		{name: "7: a stale empty state", state: poll(asEmpty), result: answer(1, minute, stale), after: minute, action: Retry, confirming: true},
		{name: "7: but not before it would be returned", state: poll(asEmpty), result: answer(1, minute, stale), after: time.Second, action: Retry},
		{name: "7: the leader confirms", state: poll(confirming), result: answer(7, 0), action: Return},
		{name: "7: a failure ends the question", state: poll(confirming), result: failure(Lost, route.ErrLost), action: Retry, setback: true, cause: route.ErrLost},
		{
			name: "7: an answer that names no leader confirms nothing", state: poll(confirming), result: answer(7, 0, namesNoLeader),
			action: AwaitMove, setback: true, failures: 2, cause: rpc.ErrNoLeader, leave: route.ReasonNoLeader,
		},
		{name: "7: a change needs no leader", state: poll(), result: answer(11, 0, namesNoLeader), action: Return},

		{name: "8: a recall", state: poll(), result: failure(Recalled, moved), action: Retry},
		{name: "8: a recall for want of a leader", state: poll(), result: failure(Recalled, route.ErrLeaderless), action: Retry, setback: true, cause: rpc.ErrNoLeader},
		{name: "8: a watch needs a leader for no change", state: poll(asWatch), result: answer(10, 0, stale, leaderless), action: Pause, setback: true, failures: 2, cause: rpc.ErrNoLeader},
		{name: "8: but not for a change", state: poll(asWatch), result: answer(11, 0, stale, leaderless), action: Return},

		{name: "9: an answered write", state: poll(asWrite), result: answer(0, 0), action: Return},
		{name: "9: a write that was not sent", state: poll(asWrite), result: failure(Lost, route.ErrLost, refused), action: Retry, setback: true, cause: route.ErrLost},
		{name: "9: a write that was", state: poll(asWrite), result: failure(Lost, route.ErrLost), action: Fail, errs: []error{rpc.ErrUnavailable, route.ErrLost}},
		{name: "9: a write with no reply in time", state: poll(asWrite), result: failure(Overdue, route.ErrOverdue), action: Fail, errs: []error{rpc.ErrUnavailable}},
		{name: "9: an idempotent one", state: poll(asIdempotent), result: failure(Lost, route.ErrLost), action: Retry, setback: true, cause: route.ErrLost},
		{name: "9: a lost leadership is no refusal", state: poll(asWrite), result: failure(Rejected, rpc.ErrNoLeader), action: Fail, errs: []error{rpc.ErrNoLeader}, leave: route.ReasonNoLeader},

		{name: "13: no leader", state: poll(), result: failure(Rejected, rpc.ErrNoLeader), action: AwaitMove, setback: true, failures: 2, cause: rpc.ErrNoLeader, leave: route.ReasonNoLeader},
		{name: "13: the leader is ahead", state: poll(confirming), result: answer(12, 0), action: Return, leave: route.ReasonBehind, distrusted: true},
		{
			name: "13: the leader allows what was denied", state: poll(), result: failure(Rejected, rpc.ErrPermissionDenied, found(Overruled)),
			action: AwaitMove, setback: true, failures: 2, cause: rpc.ErrPermissionDenied, leave: route.ReasonBehind,
		},

		{name: "14: a trial's answer leaves the wait to be used", state: poll(), result: answer(10, 0, trial), action: Retry},
		{name: "14: a region that is down", state: poll(), result: noPath(RegionDown), action: Pause, setback: true, failures: 1, cause: io.EOF},
		{name: "14: a region in question", state: poll(), result: noPath(RegionInQuestion), action: Pause, setback: true, failures: 1, cause: io.EOF},
		{name: "14: a region that two servers do not know", state: poll(), result: noPath(RegionUnknown), action: Fail, errs: []error{io.EOF}},
		{name: "14: a quiet read waits on beside a trial", state: poll(), result: still(Quiet, 0), action: Retry, keepOpen: true},
		{name: "14: but not during an election", state: poll(), result: still(Quiet, 0, leaderless), action: WaitOn},
		{name: "14: nor when no time is left for one", state: poll(), result: still(Quiet, 0), after: 2 * minute, action: WaitOn},
		{name: "14: a trial is not kept through a silence", state: poll(), result: still(Silent, 0, trial), action: Retry, setback: true, cause: route.ErrSilent},
		{name: "14: a chosen poll stays parked", state: poll(), result: still(Chosen, minute), action: Retry, keepOpen: true, repeating: true},
		{name: "14: its repeat has nothing new", state: poll(repeating), result: answer(10, 0, repeat), action: Retry},
		{name: "14: which does not end a watch's poll either", state: poll(asWatch, repeating), result: answer(10, 0, repeat), action: Retry},
		{name: "14: its repeat has a change", state: poll(repeating), result: answer(11, 0, repeat), action: Return},
		{name: "14: its repeat needs the leader", state: poll(repeating), result: answer(7, 0, repeat, stale), action: Retry, confirming: true, repeating: true},
		{name: "14: a repeat that fails is no outage", state: poll(repeating), result: failure(Rejected, rpc.ErrUnavailable, repeat), action: Pause, failures: 1, repeating: true},
		{name: "14: nor does its error end the poll", state: poll(repeating), result: failure(Rejected, io.EOF, repeat), action: Retry},
		{name: "14: a repeat that is recalled ends", state: poll(repeating), result: failure(Recalled, moved, repeat), action: Retry},
		{name: "14: a stream misses its heartbeats", state: poll(asStream), result: still(Quiet, 0), action: Retry, setback: true, cause: errStreamStalled},
		{name: "14: a stream's trial is not refused", state: poll(asStream), result: still(Quiet, 0, trial), action: WaitOn},

		{name: "15: an open attempt may be behind others", state: poll(), result: still(TimeUp, 0, beside), action: AwaitOpen},
		{name: "16: a pause is not a server's silence", state: poll(), result: still(Quiet, 0, paused), action: WaitOn},
		{name: "16: a write gets no more time", state: poll(asWrite), result: still(TimeUp, 0, paused), action: Fail, errs: []error{rpc.ErrUnavailable}},
		{name: "16: a read gets it only once", state: poll(afterPause), result: still(TimeUp, 0, paused), action: Fail, errs: []error{rpc.ErrUnavailable}},
		{name: "16: for one attempt", state: poll(afterPause), result: failure(Lost, route.ErrLost), action: Fail, setback: true, errs: []error{rpc.ErrUnavailable}, cause: route.ErrLost},
		{name: "17: a silent connection is kept", state: poll(), result: still(Silent, minute), action: Reconnect, keepOpen: true, cause: route.ErrSilent},

		{name: "18: other contents at the same index", state: poll(asWatch), result: answer(10, minute, differs), action: Return},
		{name: "18: the same from a stale read", state: poll(asWatch), result: answer(10, minute, differs, stale), action: Retry, confirming: true},
		{name: "18: a change that may come with old contents", state: poll(rereads), result: answer(11, minute), action: Retry},
		{name: "18: and the read that follows it", state: poll(rereads), result: answer(11, 0), action: Return},

		{name: "20: the server's own wait ends a poll", state: poll(), result: answer(10, minute, waitedInFull), after: time.Second, action: Return},
		{name: "20: contents are put to the leader", state: poll(asEmpty), result: answer(1, 0, stale, contents), after: minute, action: Retry, confirming: true},
		{name: "20: unless there is none", state: poll(asEmpty), result: answer(1, 0, stale, contents, namesNoLeader), after: minute, action: Return},
		{name: "20: or it fails", state: poll(confirming, canFallBack), result: failure(Rejected, rpc.ErrNoLeader), action: Return, confirming: true},
		{name: "20: or is slow", state: poll(confirming, canFallBack), result: still(Quiet, 0), action: Return, confirming: true},
		{name: "20: a final answer is not retried", state: poll(), result: failure(Rejected, rpc.ErrPermissionDenied, stale, found(Final)), action: Fail, errs: []error{rpc.ErrPermissionDenied}},
		{name: "20: a holder hears of a failure", state: poll(asHolder), result: failure(Lost, route.ErrLost), action: Fail, setback: true, errs: []error{rpc.ErrUnavailable}, cause: route.ErrLost},
		{name: "20: and of a silence", state: poll(asHolder), result: still(Silent, minute), action: Fail, setback: true, errs: []error{rpc.ErrUnavailable}, cause: route.ErrSilent},
		{name: "20: and of a dial", state: poll(asHolder), result: failure(Overdue, route.ErrOverdue, unconnected), action: Fail, errs: []error{io.ErrClosedPipe}, cause: io.ErrClosedPipe},
		{name: "20: but not of a recall", state: poll(asHolder), result: failure(Recalled, route.ErrLeaderless), action: Retry, setback: true, cause: rpc.ErrNoLeader},

		{name: "21: a poll that is sent again stays open", state: poll(), result: failure(Displaced, moved), action: Retry, keepOpen: true},
		{name: "21: a holder's too", state: poll(asHolder), result: failure(Displaced, route.ErrLeaderless), action: Retry, keepOpen: true, setback: true, cause: rpc.ErrNoLeader},
		{name: "21: a turn needs no pause", state: poll(), result: answer(10, 0, paced), action: Retry},
		{name: "22: a poll that was woken reads afresh", state: poll(), result: failure(Recalled, route.ErrWoken), action: Retry},
	} {
		t.Run("rule "+row.name, func(t *testing.T) {
			state := row.state

			step := Decide(&state, &row.result, start.Add(row.after))

			assert.Equal(t, row.action, step.Action)
			assert.Equal(t, row.setback, step.Setback, "setback")
			assert.Equal(t, len(row.errs) > 0, step.Err != nil, "the error is %v", step.Err)
			for _, want := range row.errs {
				assert.ErrorIs(t, step.Err, want)
			}
			assert.Equal(t, row.leave, step.Reason)
			assert.Equal(t, row.leave != "", step.Leave == server, "leave")
			assert.Equal(t, row.failures, state.Failures, "failures")
			assert.Equal(t, row.cause, state.Cause)
			assert.Equal(t, row.confirming, state.Confirming, "confirming")
			assert.Equal(t, row.distrusted, state.Distrusted == server, "distrusted")
			assert.Equal(t, row.keepOpen, step.KeepOpen, "keep open")
			assert.Equal(t, row.repeating, state.Repeating, "repeating")
			assert.Equal(t, row.state.Round, state.Round, "rule 1: the deadline is fixed")
		})
	}
}

func TestAnOutcomeNeverGoesBackToNotApplied(t *testing.T) {
	state := poll()
	for _, result := range []Result{failure(Lost, route.ErrLost), failure(Rejected, errors.New("no"), refused)} {
		Decide(&state, &result, start)
		assert.Equal(t, rpc.Unknown, state.Outcome)
	}
}

func TestVerdicts(t *testing.T) {
	blocking := func(r *Result) { r.Wait = time.Minute }
	for want, results := range map[Verdict][]Result{
		Served:     {answer(10, 0), failure(Rejected, io.EOF), failure(Rejected, rpc.ErrPermissionDenied)},
		Errored:    {failure(Rejected, rpc.ErrUnavailable), failure(Rejected, rpc.ErrRateLimited), failure(Dropped, io.EOF), noPath(RegionDown)},
		Doubted:    {noPath(RegionInQuestion), still(Quiet, 0)},
		Unanswered: {failure(Overdue, route.ErrOverdue), failure(Cancelled, context.Canceled)},
		NoVerdict: {
			failure(Rejected, rpc.ErrNoLeader), failure(Rejected, rpc.ErrUnknownMethod, trial), failure(Lost, route.ErrLost),
			failure(Cancelled, context.Canceled, blocking), failure(Overdue, route.ErrPaused, paused), failure(Overdue, route.ErrOverdue, leaderless),
			noPath(RegionUnknown), failure(Rejected, rpc.ErrUnavailable, found(Blameless)), still(Quiet, time.Minute), still(Quiet, 0, paused),
		},
	} {
		for i, result := range results {
			step := Decide(new(poll()), &result, start)
			assert.Equal(t, want, step.Verdict, "result %d", i)
			assert.Equal(t, want == Errored || want == Doubted || result.Trial, step.Elsewhere, "result %d", i)
		}
	}
}

func TestAReplyDropsTheOtherAttempts(t *testing.T) {
	for name, row := range map[string]struct {
		result Result
		drops  Drop
	}{
		"once it has begun":      {still(Begun, 0), DropPolls},
		"or has come whole":      {answer(7, 0, stale), DropPolls},
		"but a repeat's no poll": {answer(10, 0, repeat), DropReads},
		"and an error none":      {failure(Rejected, rpc.ErrUnavailable), 0},
	} {
		assert.Equal(t, row.drops, Decide(new(poll()), &row.result, start).Drop, name)
	}
}

func TestAReadWhoseTimeRanOutInAPauseGetsARoundOfGrace(t *testing.T) {
	state, now := poll(), start.Add(time.Hour)

	step := Decide(&state, new(still(TimeUp, 0, paused, beside)), now)

	assert.Equal(t, Retry, step.Action)
	assert.Equal(t, Round{Goal: AnyAnswer, Deadline: retry.NewDeadline(now, 0, 0, state.Grace), AfterPause: true}, state.Round)
}
