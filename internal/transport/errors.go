package transport

import (
	"fmt"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// The errors that every transport shares.
var (
	ErrLost        = route.ErrLost
	ErrOverdue     = route.ErrOverdue
	ErrSuperseded  = route.ErrSuperseded
	ErrStreamEnded = route.ErrStreamEnded
	ErrGoingAway   = route.ErrGoingAway
	ErrIdle        = route.ErrIdle
)

// Superseded says why the exchanges on a connection should be sent again.
type Superseded = route.Superseded

var (
	errWindowOverflow = fmt.Errorf("%w: a stream's window overflowed", rpc.ErrMalformed)
	errAbandoned      = &Superseded{Reason: "the server holds too many abandoned calls"}
)
