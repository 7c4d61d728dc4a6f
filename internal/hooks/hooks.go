// Package hooks declares the hooks and their events, which package client exports.
package hooks

import (
	"context"
	"time"

	"github.com/punctual/punctual/rpc"
)

// Hooks report what a client does, for metrics and traces. Each is optional. They
// run on the goroutine that did the work, so they must be quick and safe for
// concurrent use, and must not close the client. A panic in one is logged and goes no further.
type Hooks struct {
	// Call runs when a call ends. Each poll of a watch is a call.
	Call func(CallEvent)
	// Attempt runs when one try of a call ends.
	Attempt func(AttemptEvent)
	// Dial runs when a dial ends.
	Dial func(DialEvent)
	// Retire runs when a connection has failed.
	Retire func(RetireEvent)
	// Move runs when the client leaves a connection that still works.
	Move func(MoveEvent)

	// CallStart runs when a call begins, and returns a child of the caller's context, such as one with a span.
	// The call uses that context's values, but still ends with the caller's. Call follows it once.
	CallStart func(context.Context, CallStartEvent) context.Context
	// AttemptStart is the same for one try. It is given the call's context, and Attempt follows it once.
	AttemptStart func(context.Context, AttemptStartEvent) context.Context
}

// CallStartEvent describes a call that begins.
type CallStartEvent struct {
	Method string
	// Blocking marks a call that waits for a change: a poll or a subscription.
	Blocking bool
}

// AttemptStartEvent describes an attempt that begins. It has no server yet.
type AttemptStartEvent struct {
	Method  string
	Attempt int
	// After is why the attempt before it failed. It is empty for the first, and after an answer with nothing new.
	After rpc.Reason
}

// CallEvent describes a call that has ended.
type CallEvent struct {
	// Context is the caller's, with the values that CallStart added.
	Context  context.Context
	Method   string
	Attempts int
	// Duration includes dials and backoff.
	Duration time.Duration
	// Err is what the caller gets.
	Err    error
	Reason rpc.Reason
	// Blocking is as in [CallStartEvent]. The Duration of such a call says nothing of speed.
	Blocking bool
	// Late is how long after its deadline a poll ended, or 0 if it ended sooner.
	// The deadline of a watch's poll includes the server's jitter.
	Late time.Duration
}

// AttemptEvent describes an attempt that has ended.
type AttemptEvent struct {
	// Context is the call's, with the values that AttemptStart added.
	Context context.Context
	Method  string
	// Server is empty if the attempt got no connection.
	Server string
	// Attempt counts from 1.
	Attempt int
	// Wait is how long the server was asked to block.
	Wait time.Duration
	// Duration includes any wait for a connection.
	Duration time.Duration
	// Err is nil if the server answered, even with nothing new.
	Err    error
	Reason rpc.Reason
}

// DialEvent describes a dial that has ended: TCP, TLS and the first ping.
type DialEvent struct {
	Server   string
	Duration time.Duration
	Err      error
}

// RetireEvent describes a connection that has failed.
type RetireEvent struct {
	Server string
	Err    error
}

// MoveEvent describes a connection that the client has left.
type MoveEvent struct {
	Server string
	// Reason is for people to read; its wording may change.
	Reason string
}
