package engine

import (
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// Kind says how an attempt ended.
type Kind uint8

// The kinds of [Result].
const (
	Answered  Kind = iota // with a reply
	Rejected              // with a server's error, or a reply that cannot be used
	Corrected             // rejected for a token or a region that the next attempt will have right
	Overruled             // denied by a server that is behind: the leader allows it
	NoPath                // the server has no path to the request's region
	Dropped               // the server ended the request without a reply
	Lost                  // the connection failed
	Overdue               // no reply came in time
	Recalled              // the client chose to send it again
	Local                 // the client itself failed, or was closed
	Cancelled             // the caller's context ended
)

// Result is what one attempt asked, and what came of it.
type Result struct {
	Kind    Kind
	Err     error
	Outcome rpc.Outcome
	Index   uint64 // of an answer to a query; at least 1
	Differs bool   // its contents are not those that a watch has

	Session    *route.Session // nil if the attempt got none
	Leaderless bool           // that server knows no leader

	SentAt time.Time // zero if the attempt failed before it had a request
	Wait   time.Duration
	Stale  bool
	// Blameless marks an error that says nothing of the server, such as a limit on this client's connections.
	Blameless bool
	Trial     bool // it went to another server than the one in use (rule 14)

	Region      string
	RegionState RegionState // with NoPath
}

// Verdict is what an attempt showed of its server (rule 14).
type Verdict uint8

// The verdicts.
const (
	NoVerdict  Verdict = iota
	Served             // with a reply, or an error that any server would give
	Errored            // with an error that another server might not give
	NoPathYet          // to a region that has never answered; another server is asked at once
	Unanswered         // a request that does not block was given up without a reply
)

func (r *Result) verdict() Verdict {
	switch {
	case r.Blameless:
		return NoVerdict
	case r.Kind == NoPath && r.RegionState == RegionInQuestion:
		return NoPathYet
	case r.Kind == NoPath && r.RegionState == RegionDown, r.Kind == Dropped, r.is(rpc.ErrUnavailable), r.is(rpc.ErrRateLimited):
		return Errored
	case r.is(rpc.ErrNoLeader), r.Trial && r.is(rpc.ErrUnknownMethod):
		return NoVerdict
	case r.Kind == Answered, r.Kind == Rejected:
		return Served
	case r.Kind != Overdue && r.Kind != Cancelled, r.SentAt.IsZero(), r.Wait > 0, r.Leaderless, errors.Is(r.Err, route.ErrPaused):
		return NoVerdict
	default:
		return Unanswered
	}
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
