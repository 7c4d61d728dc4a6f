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

	Session    *route.Session // nil if the attempt got none
	Leaderless bool           // that server knows no leader

	SentAt time.Time // zero if the attempt failed before it had a request
	Wait   time.Duration
	Stale  bool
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
