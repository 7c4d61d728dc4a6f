package engine

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/hooks"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// report is what only the hooks need to know of a call.
type report struct {
	blocking bool
	due      time.Duration // a poll's deadline, from the start
	after    rpc.Reason    // why there is another attempt
}

func (r *report) noteStep(a *attempt, step *Step) {
	if step.KeepOpen && a.Kind != Silent {
		r.after = rpc.ReasonSuperseded
	} else if a.number > 0 {
		r.after = a.reason()
	}
}

// reportStart must follow begin. A call with a wait is due that long after its start.
func (c *Call) reportStart(blocking bool, wait time.Duration) {
	c.report.blocking, c.report.due = blocking, wait
	if hook := c.engine.config.Route.Hooks.CallStart; hook != nil {
		c.caller = withValuesOf(c.caller, hook(c.caller, hooks.CallStartEvent{Method: c.state.Request.Method, Blocking: blocking}))
		c.ctx = c.caller
	}
}

func (c *Call) reportEnd(err error) {
	hook := c.engine.config.Route.Hooks.Call
	if hook == nil {
		return
	}
	event := hooks.CallEvent{
		Context: c.caller, Method: c.state.Request.Method, Attempts: int(c.attempts), Duration: time.Since(c.start), Err: err, Blocking: c.report.blocking,
	}
	if c.report.due > 0 {
		event.Late = max(event.Duration-c.report.due, 0)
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

// reportAttemptStart returns the new attempt's context, or nil.
func (c *Call) reportAttemptStart() context.Context {
	hook := c.engine.config.Route.Hooks.AttemptStart
	if hook == nil {
		return nil
	}
	return hook(c.caller, hooks.AttemptStartEvent{Method: c.state.Request.Method, Attempt: int(c.attempts), After: c.report.after})
}

func (c *Call) reportAttemptEnd(a *attempt) {
	hook := c.engine.config.Route.Hooks.Attempt
	if hook == nil || a.number == 0 {
		return
	}
	event := hooks.AttemptEvent{
		Context: withValuesOf(c.caller, a.values), Method: c.state.Request.Method,
		Attempt: int(a.number), Wait: a.Wait, Duration: time.Since(a.Start), Err: a.Err, Reason: a.reason(),
	}
	if errors.Is(a.Err, route.ErrFinished) {
		event.Err, event.Reason = nil, ""
	}
	if a.Session != nil {
		event.Server = a.Session.Addr
	}
	hook(event)
}

func (a *attempt) reason() rpc.Reason {
	reason := reasonOf(a.Err)
	if reason == rpc.ReasonTimeout && a.Session == nil {
		return rpc.ReasonNoConnection
	}
	return reason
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
