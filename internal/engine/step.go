package engine

import "github.com/punctual/punctual/internal/route"

// Action is what the loop does next.
type Action uint8

// The actions of a [Step].
const (
	Retry     Action = iota + 1 // at once
	Pause                       // back off, then retry
	AwaitMove                   // pause for longer, if the client is looking for another server
	Return                      // the reply is the result
	Fail
)

// Step is what [Decide] decides.
type Step struct {
	Action Action
	// Setback marks a retry after a failure. It begins an outage of a watch or a subscription.
	Setback bool
	Verdict Verdict
	// Err goes with Fail.
	Err error
	// Leave is a server that the client should move away from, for Reason.
	Leave  *route.Session
	Reason string
}

func fail(err error) Step { return Step{Action: Fail, Err: err} }

// setback notes a failure that is retried.
func (s *State) setback(cause error, action Action) Step {
	s.Cause = cause
	s.Confirming = false // the next server may give no cause for doubt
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
