package engine

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// Exchange starts one call's attempts over a transport. Only the call's goroutine uses it.
//
// The engine tells errors apart by those of package route and the classes of package rpc.
// A method gives up with the context's error, or with [route.ErrOverdue] at until, which for Start and Send is the round's
// end. While its reply is arriving or the link is busy, it may go on until limit (rule 15). A zero time sets no bound.
type Exchange interface {
	// Validate reports a request that could never be sent. It needs no server.
	Validate() error
	// Start waits until the link can take a request. If requests must queue for that, the one
	// that is due first goes first (rule 6). The attempt must be closed, even after an error.
	Start(ctx context.Context, link route.Link, round *Round, ask Ask) (Attempt, error)
	// Expires is the time after which none of a write's attempts can begin, or zero if there is none (rule 19).
	Expires() time.Time
}

// Ask is what an attempt is going to ask, unless the deadline comes while it starts.
type Ask struct{ Blocks, Stale bool }

// NoWait is the LongestWait of an attempt that must not block.
const NoWait time.Duration = -1

// Attempt is one request on one link. Send is apart from Start, so that the wait is worked out last.
// Wait and Close may run on another goroutine than the call's, so what they share with other attempts must be safe for that.
type Attempt interface {
	// LongestWait is the most that this attempt may ask for: 0 for no limit, or [NoWait].
	LongestWait() time.Duration
	// Send sends a copy of the request that blocks for wait, and returns the region that it names. With a
	// wait of 0 it has no index. Unless stale is set, it must not allow a stale answer.
	Send(ctx context.Context, wait time.Duration, stale bool) (region string, err error)
	// Wait returns nil once it has the reply, or a stream's next frame. It can be called again after the context's
	// error, [route.ErrOverdue], [route.ErrSilent], [route.ErrRepeat], [route.ErrStillOpen] and [route.ErrBegun], which it gives at most once.
	Wait(ctx context.Context, until, limit time.Time) error
	// Repeat has Wait give [route.ErrRepeat]. Any goroutine may call it, between Send and Close.
	Repeat()
	// Take makes what Wait got the call's reply.
	Take(ctx context.Context) (Reply, error)
	// Close releases all that the attempt holds. It returns what became of it, if it was a write that failed.
	Close() rpc.Outcome
	// Diagnose looks into an error of the kind [Rejected], after Close. It may add to the error.
	Diagnose(ctx context.Context, err error, until time.Time) (Finding, error)
}

// Reply is what the engine needs to know of one.
type Reply struct {
	Meta *query.Meta // nil if it has none
	Size int         // in bytes
	// Differs says that its contents are not those that a watch's consumer has.
	Differs bool
	// NamesNoLeader says that its server knew none. It is false for a service that never names one.
	NamesNoLeader bool
	// HasContents says that it is not empty, although its index is that of an empty state.
	HasContents bool
	// Paced says that the transport limits how often the poll is sent, so an early answer needs no pause (rules 21 and 22).
	Paced bool
	// WaitedInFull says that the server chose the wait, for a request with OwnWait.
	WaitedInFull bool
}

// Finding is what a transport has found out about an error.
type Finding uint8

// The findings.
const (
	NoFinding Finding = iota
	Corrected         // the next attempt will have the right token or region
	Overruled         // the server that denied it is behind: the leader allows it
	NoPath            // the server has no path to the request's region
	Unsolved          // a question that might have corrected it has failed
	Blameless         // it says nothing of the server, as with a limit on this client's connections
	Final             // it is for the caller, whatever its class
)

// Request is what the engine knows of a request.
type Request struct {
	// Freshness, if set, follows the checks that pass while a single call is parked.
	Freshness *Freshness
	Method    string
	Kind      rpc.Kind
	// Index, Wait and Stale are its MinQueryIndex, TimeToBlock and AllowStale.
	Index uint64
	Wait  time.Duration
	// Budget, if set, is the most time that a request which does not block has in all.
	Budget time.Duration
	// Heartbeat is the longest that a healthy server leaves a stream without a frame, or 0 if there is no such time.
	Heartbeat time.Duration
	Stale     bool
	// OwnWait says that the caller left the wait to the server, jitter included. Wait is then the usual one.
	OwnWait bool
	// MayBeQuiet says that a healthy server can hold the request, although it has no Wait.
	MayBeQuiet bool
	// Reread says that a change which ends a wait may come with the contents from before it.
	Reread bool
	// Holder says that the caller may hold a lock, and must hear of the first failure (rule 20).
	Holder bool
}
