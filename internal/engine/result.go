package engine

import (
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// Kind says what has come of an attempt.
type Kind uint8

// The kinds of [Result]. From Begun to Displaced, the attempt is still open.
const (
	Answered  Kind = iota // with a reply, or a stream's next frame
	Begun                 // its reply has begun to arrive
	Quiet                 // no reply has come by when one should have, though it has more time
	Silent                // its connection has fallen silent
	Chosen                // it is the parked poll that is to be repeated
	Displaced             // it is a poll that is to be sent again, and may still be answered

	Rejected  // with a server's error, or a reply that cannot be used
	Dropped   // the server ended the request without a reply
	Lost      // the connection failed
	Overdue   // its time ran out
	Recalled  // the client chose to send it again
	Local     // the client itself failed, or was closed
	Cancelled // the caller's context ended

	TimeUp // there is no attempt: the round has no time for another
)

// Result is what one attempt asked, and what has come of it so far.
type Result struct {
	Kind    Kind
	Finding Finding // with Rejected
	Differs bool    // the answer's contents are not those that a watch has
	// These are as in [Reply].
	NamesNoLeader, HasContents, Paced, WaitedInFull bool
	// Paused says that the time ran out while the client itself did not run (rule 16).
	Paused bool
	// Beside says that the call has other attempts that may still be answered.
	Beside bool

	Stale      bool
	Trial      bool // it went to another server than the one in use (rule 14)
	Repeat     bool // it only tests whether a server that holds the call's poll serves calls (rule 14)
	Leaderless bool // its server knows no leader

	RegionState RegionState // with NoPath
	Region      string

	Err       error
	NoSession error // why it got none, if a dial has said
	Outcome   rpc.Outcome
	Index     uint64         // of an answer to a query; at least 1
	Session   *route.Session // nil if the attempt got none

	Start  time.Time
	SentAt time.Time // zero if the attempt failed before it had a request
	Wait   time.Duration
}

func kindOf(err error) Kind {
	switch {
	case route.IsPermanent(err), errors.Is(err, rpc.ErrClosed):
		return Local
	case errors.Is(err, route.ErrSuperseded):
		return Recalled
	case errors.Is(err, route.ErrOverdue):
		return Overdue
	case errors.Is(err, route.ErrLost):
		return Lost
	case errors.Is(err, route.ErrStreamEnded):
		return Dropped
	default:
		return Rejected
	}
}

// fromLeader reports whether the answer is the leader's present state.
func (r *Result) fromLeader() bool { return r.Wait == 0 && !r.Stale }

// usedItsWait allows for a server that caps the wait, or whose clock runs a little fast.
func (r *Result) usedItsWait(now time.Time) bool {
	return r.Wait > 0 && now.Sub(r.SentAt) >= min(r.Wait-r.Wait/8, route.SettledAfter)
}

func (r *Result) is(class error) bool { return r.Kind == Rejected && errors.Is(r.Err, class) }

// mayPass reports whether the server failed in a way that another server, or the same one later, might not.
func (r *Result) mayPass() bool {
	return r.Kind == Dropped || r.Finding == Unsolved || r.is(rpc.ErrUnavailable) || r.Finding == NoPath && r.RegionState != RegionUnknown
}

func (r *Result) isOpen() bool { return Begun <= r.Kind && r.Kind <= Displaced }

// leaderFailed reports whether an attempt to ask the leader has come to nothing, or is taking long.
func (r *Result) leaderFailed() bool {
	switch r.Kind {
	case Quiet, Silent, Dropped, Lost, Overdue, TimeUp:
		return true
	default:
		return r.mayPass() || r.is(rpc.ErrNoLeader) || r.is(rpc.ErrRateLimited)
	}
}
