package client

import (
	"github.com/punctual/punctual/internal/hooks"
	"github.com/punctual/punctual/internal/route"
)

// ErrSuperseded is matched by the Err of an attempt or a dial that the client gave
// up by its own choice: the leader changed, it moved, or another was answered first.
var ErrSuperseded = route.ErrSuperseded

// Hooks report what a client does, for metrics and traces. Its fields are optional functions: Call, Attempt,
// Dial, Retire and Move run when those end, and CallStart and AttemptStart when those begin. They
// run on the goroutine that did the work, so they must be quick and safe for
// concurrent use, and must not close the client. A panic in one is logged and goes no further.
type Hooks = hooks.Hooks

// The events that [Hooks] are given.
type (
	// CallStartEvent describes a call that begins.
	CallStartEvent = hooks.CallStartEvent
	// AttemptStartEvent describes an attempt that begins.
	AttemptStartEvent = hooks.AttemptStartEvent
	// CallEvent describes a call that has ended.
	CallEvent = hooks.CallEvent
	// AttemptEvent describes an attempt that has ended.
	AttemptEvent = hooks.AttemptEvent
	// DialEvent describes a dial that has ended: TCP, TLS and the first ping.
	DialEvent = hooks.DialEvent
	// RetireEvent describes a connection that has failed.
	RetireEvent = hooks.RetireEvent
	// MoveEvent describes a connection that the client has left.
	MoveEvent = hooks.MoveEvent
)
