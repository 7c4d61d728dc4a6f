package engine

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// Exchange carries one call's attempts over a transport, one at a time. An attempt
// is Begin, Send, Receive and Decode, up to the first error, and always End.
//
// The engine tells errors apart by those of package route and the classes of package rpc.
// A method gives up with the context's error, or with [route.ErrOverdue] at until. While its reply is
// arriving or the link is busy, it may go on until limit (rule 15). A zero time sets no bound.
type Exchange interface {
	// Validate reports a request that could never be sent. It needs no server.
	Validate() error
	// Begin waits until the link can take a request.
	Begin(ctx context.Context, link route.Link, until, limit time.Time) error
	// LongestWait is the most that this attempt may ask for, or 0 for no limit.
	LongestWait() time.Duration
	// Send sends a copy of the request that blocks for wait. With a wait of 0 it has no index.
	// Unless stale is set, it must not allow a stale answer.
	Send(ctx context.Context, wait time.Duration, stale bool, until, limit time.Time) error
	// Region is the region or datacenter that Send named, if any.
	Region() string
	// Receive waits for the reply, or a stream's next frame. It can be called again after
	// [route.ErrOverdue], [route.ErrSilent] or the context's error.
	Receive(ctx context.Context, until, limit time.Time) error
	// Decode keeps what Receive got as the call's reply, and returns its Meta if it has one.
	// In a watch, it also reports whether the contents differ from those that the consumer has.
	Decode(ctx context.Context) (meta *query.Meta, differs bool, err error)
	// End releases all that the attempt holds. It may be called again.
	End()

	// Outcome is what became of the last attempt, if it was a write that failed.
	Outcome() rpc.Outcome
	// Expires is the time after which none of a write's attempts can begin, or zero if there is none (rule 19).
	Expires() time.Time
	// Remedy looks into a result of the kind [Rejected], and changes it if another attempt could succeed.
	Remedy(ctx context.Context, result *Result, until time.Time)
	// Detach moves the attempt in flight to a new Exchange, which another goroutine may use.
	Detach() Exchange
}

// Request is what the engine knows of a request.
type Request struct {
	Method string
	Kind   rpc.Kind
	// Index, Wait and Stale are its MinQueryIndex, TimeToBlock and AllowStale.
	Index uint64
	Wait  time.Duration
	Stale bool
	// MayBeQuiet says that a healthy server can hold the request, although it has no Wait.
	MayBeQuiet bool
	// Reread says that a change which ends a wait may come with the contents from before it.
	Reread bool
}
