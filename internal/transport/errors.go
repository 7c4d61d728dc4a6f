package transport

import (
	"errors"
	"fmt"

	"github.com/punctual/punctual/rpc"
)

var (
	// ErrLost is wrapped by the error of a connection that failed.
	ErrLost = errors.New("connection lost")
	// ErrOverdue means that the time given to a wait has passed. The exchange can go on.
	ErrOverdue = errors.New("no reply in time")
	// ErrSuperseded is wrapped by the error of an exchange that should be sent
	// again although nothing failed.
	ErrSuperseded = errors.New("attempt superseded")
	// ErrStreamEnded means that the peer ended a stream before a whole message.
	ErrStreamEnded = errors.New("the peer closed the stream")
	// ErrGoingAway is why a connection drains when its server shuts down.
	ErrGoingAway = &Superseded{Reason: "the server is shutting down"}
	// ErrIdle is why a connection closes when no call has used it for long.
	ErrIdle = &Superseded{Reason: "the connection was idle"}

	errWindowOverflow = fmt.Errorf("%w: a stream's window overflowed", rpc.ErrMalformed)

	errAbandoned = &Superseded{Reason: "the server holds too many abandoned calls"}
)

// Superseded says why the exchanges on a connection should be sent again.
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
