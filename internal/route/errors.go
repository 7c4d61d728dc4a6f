package route

import (
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/rpc"
)

// ShortestPause is how late the client must be to count as having been paused.
const ShortestPause = 250 * time.Millisecond

// The ways in which a request ends without an answer, on any transport.
var (
	// ErrLost is wrapped by the error of a link that failed.
	ErrLost = errors.New("connection lost")
	// ErrStreamEnded means that the peer ended one request before a whole reply. The link still works.
	ErrStreamEnded = errors.New("the peer closed the stream")
	// ErrFinished means that the server has completed a stream, which is not opened again.
	ErrFinished = errors.New("the stream is finished")
	// ErrOverdue means that the time given to a wait has passed. The request can be waited on again.
	ErrOverdue = errors.New("no reply in time")
	// ErrPaused is ErrOverdue where the client itself did not run for part of the time (rule 16).
	ErrPaused = fmt.Errorf("%w, while the client was paused", ErrOverdue)
	// ErrSilent means that a link has heard nothing for KeepAlive, and is kept in case it does (rule 17).
	// A request that is waiting for its reply can be waited on again.
	ErrSilent = fmt.Errorf("%w: the peer is silent", ErrLost)
	// ErrBegun means that the start of a reply that is no error has arrived. The rest can be waited for.
	ErrBegun = errors.New("the reply has begun")
	// ErrRepeat means that a parked poll was chosen to be repeated (rule 14). It can be waited on again.
	ErrRepeat = errors.New("the poll is to be repeated")
	// ErrStillOpen comes with a [Superseded], for a poll that is to be sent again and can still be waited on (rule 21).
	ErrStillOpen = errors.New("it stays open")
	// ErrSuperseded is matched by every [Superseded].
	ErrSuperseded = errors.New("attempt superseded")

	// ErrGoingAway is why a link drains when its server shuts down.
	ErrGoingAway = &Superseded{Reason: "the server is shutting down"}
	// ErrWoken ends an attempt that shared a poll whose answer is too old for it. A read must follow (rule 22).
	ErrWoken = &Superseded{Reason: "the poll that it shared has ended, or its own deadline has come"}
	// ErrIdle is why a link closes when no call has used it for long.
	ErrIdle = &Superseded{Reason: "the connection was idle"}
	// ErrLeaderless is why reads are recalled when their server stops naming a leader.
	ErrLeaderless = &Superseded{Reason: ReasonNoLeader, Cause: rpc.ErrNoLeader}
)

// Superseded says why the client chose to send a request again.
type Superseded struct {
	Reason string
	// Cause is the failure behind it, if there is one.
	Cause error
}

func (s *Superseded) Error() string { return fmt.Sprintf("%v: %s", ErrSuperseded, s.Reason) }

// Is matches [ErrSuperseded].
func (s *Superseded) Is(target error) bool { return target == ErrSuperseded }

// Unwrap returns the cause.
func (s *Superseded) Unwrap() error { return s.Cause }

// Permanent marks a failure on the client's side, of a dial or of a request, that trying again will not change.
func Permanent(err error) error { return permanent{err} }

// IsPermanent reports whether err wraps an error that [Permanent] marked.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanent](err)
	return ok
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// The warnings that a router logs.
const (
	LostWarning        = "lost the connection"
	UnreachableWarning = "no server can be reached; trying on"
)
