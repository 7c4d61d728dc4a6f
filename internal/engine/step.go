package engine

import "github.com/punctual/punctual/internal/route"

// Action is what the loop does next.
type Action uint8

// The actions of a [Step].
const (
	Retry     Action = iota + 1 // at once
	Pause                       // back off, then retry
	AwaitMove                   // pause for longer, if the client is looking for another server
	Reconnect                   // retry when there is a connection, even if time is up by now
	WaitOn                      // for the same attempt
	AwaitOpen                   // wait for the attempts that were kept open, and make no other
	Return                      // the reply is the result
	Fail
)

// Drop says which of the call's other attempts are closed.
type Drop uint8

// Each includes those before it.
const (
	DropReads Drop = iota + 1
	DropPolls      // but not one that was displaced
	DropAll
)

// Step is what [Decide] decides.
type Step struct {
	Action  Action
	Verdict Verdict
	// KeepOpen leaves the attempt open while the call goes on. The first answer counts. Rather
	// than ask its server the same again, the call goes back to it.
	KeepOpen bool
	// Elsewhere makes the next attempt a trial, if the server is in doubt and a trial is allowed.
	Elsewhere bool
	Drop      Drop
	// Setback marks a failure that another attempt might cure. It begins an outage of a watch or a subscription.
	Setback bool
	// Err goes with Fail.
	Err error
	// Leave is a server that the client should move away from, for Reason.
	Leave  *route.Session
	Reason string
}

func fail(err error) Step { return Step{Action: Fail, Err: err} }

// setback notes a failure that is retried, if the call may be.
func (s *State) setback(r *Result, cause error, action Action) Step {
	s.Confirming = false // the next server may give no cause for doubt
	if r.Repeat {        // rule 14: the poll itself has not failed
		return Step{Action: action}
	}
	s.Cause = cause
	if s.Round.AfterPause || s.Request.Holder && r.Kind != Recalled && r.Kind != Displaced { // rules 16 and 20
		return Step{Action: Fail, Err: s.unavailable(), Setback: true}
	}
	return Step{Action: action, Setback: true}
}

// backOff counts a failure. The first of a run is retried without a pause (rule 6).
func (s *State) backOff() Action {
	s.Failures++
	return Pause
}

// alwaysPause is backOff where asking the same server again at once would be no use.
func (s *State) alwaysPause(action Action) Action {
	s.Failures = max(s.Failures, 1) + 1
	return action
}
