package rpc

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/text"
)

// The classes of failure. Match them with [errors.Is]. None of them says what
// became of a write: [OutcomeOf] does.
var (
	// ErrUnavailable means that no server answered in time, or that a write lost
	// its server. The error also wraps the last cause.
	ErrUnavailable = errors.New("unavailable")
	// ErrNoLeader means that the server knew of no leader, or lost it.
	ErrNoLeader = errors.New("no leader")
	// ErrRateLimited means that the server turned the call away for now.
	ErrRateLimited = errors.New("rate limited")
	// ErrPermissionDenied means that the token is unknown, has expired or lacks a right.
	ErrPermissionDenied = errors.New("permission denied")
	// ErrUnknownMethod means that the server lacks the method; it may be too old.
	ErrUnknownMethod = errors.New("unknown method")
	// ErrConflict means that a check-and-set found a different index from the one it was given.
	ErrConflict = errors.New("check-and-set conflict")
	// ErrInvalid means that the server found fault with the request. It is Nomad's code 400,
	// which only some of Nomad's methods use.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound means that the request names something that does not exist. It is Nomad's
	// code 404, which only some of Nomad's methods use. Most reads of a missing item succeed, with no item.
	ErrNotFound = errors.New("not found")
	// ErrTooLarge means that a message exceeded a limit on bytes, depth or decoded size.
	ErrTooLarge = codec.ErrTooLarge
	// ErrMalformed means that a message broke the protocol, or did not fit its type.
	ErrMalformed = codec.ErrMalformed
	// ErrClosed means that the client was closed.
	ErrClosed = errors.New("client closed")
)

// Error is the error of every failed call.
type Error struct {
	// Method is the name of the method that was called.
	Method string
	// Server is the address of the last server that was asked, if any was.
	Server string
	// Attempts is how many times the client tried to send the request.
	Attempts int
	// Outcome is what became of the call, if it was a write.
	Outcome Outcome
	// Cause is why it failed.
	Cause error
	// Expires is the time after which a write whose outcome is Unknown can no longer begin. One that has
	// begun may still finish. It is zero if there is no such time, as on Nomad and Consul.
	Expires time.Time
}

// Error is one line, with any control characters that a peer sent escaped.
func (e *Error) Error() string {
	var line strings.Builder
	line.WriteString("rpc")
	if e.Method != "" {
		line.WriteString(" " + e.Method)
	}
	if e.Server != "" {
		line.WriteString(" to " + e.Server)
	}
	if e.Attempts > 1 {
		fmt.Fprintf(&line, " (%d attempts)", e.Attempts)
	}
	fmt.Fprintf(&line, ": %v", e.Cause)
	if _, answered := errors.AsType[*ServerError](e.Cause); !answered && !e.Expires.IsZero() {
		line.WriteString("; it cannot begin after " + e.Expires.Add(time.Millisecond-1).Format("2006-01-02T15:04:05.000Z07:00"))
	}
	return text.Escape(line.String())
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// ServerError is an error that a server answered with. Find it with [errors.As].
type ServerError struct {
	// Message is the server's text, not escaped, and without the marks that package server adds.
	// Tokens that it quotes, the client's or the request's, are masked.
	Message string
	// Class is the error of this package that the text stands for, or nil for an application's own error.
	// If the error has a [Code], Class matches that too.
	Class error
}

// Error is the message, with control characters escaped.
func (e *ServerError) Error() string { return text.Escape(e.Message) }

// Unwrap returns the class.
func (e *ServerError) Unwrap() error { return e.Class }
