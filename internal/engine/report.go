package engine

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// reportStart must follow begin. A call with a wait is due that long after its start.
func (c *Call) reportStart(blocking bool, wait time.Duration) {
	c.blocking, c.due = blocking, wait
	if hook := c.engine.config.Hooks.callStart; hook != nil {
		c.caller = withValuesOf(c.caller, hook(c.caller, callStartEvent{c.state.Request.Method, blocking}))
		c.ctx = c.caller
	}
}

func (c *Call) reportEnd(err error) {
	hook := c.engine.config.Hooks.call
	if hook == nil {
		return
	}
	event := callEvent{Context: c.caller, Method: c.state.Request.Method, Attempts: c.attempts, Duration: time.Since(c.start), Err: err, Blocking: c.blocking}
	if c.due > 0 {
		event.Late = max(event.Duration-c.due, 0)
	}
	switch {
	case err != nil && c.caller.Err() != nil:
		event.Reason = rpc.ReasonCancelled
	case errors.Is(err, rpc.ErrUnavailable):
		event.Reason = rpc.ReasonUnavailable
	default:
		event.Reason = reasonOf(err)
	}
	hook(event)
}

// reportAttemptStart comes before the latest attempt is replaced. It returns the new one's context, or nil.
func (c *Call) reportAttemptStart() context.Context {
	hook := c.engine.config.Hooks.attemptStart
	if hook == nil {
		return nil
	}
	return hook(c.caller, attemptStartEvent{c.state.Request.Method, c.attempts, c.attempt.reason()})
}

func (c *Call) reportAttemptEnd(a *attempt) {
	hook := c.engine.config.Hooks.attempt
	if hook == nil {
		return
	}
	event := attemptEvent{
		Context: withValuesOf(c.caller, a.values), Method: c.state.Request.Method,
		Attempt: a.number, Wait: a.Wait, Duration: time.Since(a.start), Err: a.Err, Reason: a.reason(),
	}
	if a.Session != nil {
		event.Server = a.Session.Addr
	}
	hook(event)
}

func (a *attempt) reason() rpc.Reason {
	switch reason := reasonOf(a.Err); {
	case a.Kind == Cancelled:
		return rpc.ReasonCancelled
	case reason == rpc.ReasonTimeout && a.Session == nil:
		return rpc.ReasonNoConnection
	default:
		return reason
	}
}

// reasons gives the reason of the first error that matches.
var reasons = []struct {
	err    error
	reason rpc.Reason
}{
	{rpc.ErrClosed, rpc.ReasonCancelled},
	{rpc.ErrNoLeader, rpc.ReasonNoLeader},
	{route.ErrSuperseded, rpc.ReasonSuperseded},
	{route.ErrLost, rpc.ReasonConnectionLost},
	{route.ErrStreamEnded, rpc.ReasonConnectionLost},
	{route.ErrOverdue, rpc.ReasonTimeout},
	{rpc.ErrRateLimited, rpc.ReasonRateLimited},
	{rpc.ErrUnavailable, rpc.ReasonUnavailable},
	{rpc.ErrPermissionDenied, rpc.ReasonPermissionDenied},
	{context.Canceled, rpc.ReasonCancelled},
	{context.DeadlineExceeded, rpc.ReasonCancelled},
}

func reasonOf(err error) rpc.Reason {
	if err == nil {
		return ""
	}
	for _, r := range reasons {
		if errors.Is(err, r.err) {
			return r.reason
		}
	}
	if _, ok := errors.AsType[*rpc.ServerError](err); ok {
		return rpc.ReasonRejected
	}
	return rpc.ReasonOther
}

// withValuesOf takes only the values of a hook's context, so that no hook can change when a call ends.
func withValuesOf(ctx, values context.Context) context.Context {
	if values == nil {
		return ctx
	}
	return valuesContext{ctx, context.WithoutCancel(values)}
}

type valuesContext struct {
	context.Context
	values context.Context
}

func (c valuesContext) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}
