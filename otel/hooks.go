package otel

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel"

	"github.com/punctual/punctual/client"
)

// Hooks returns hooks that record a client's spans and metrics, and also run those in existing.
// They suit a client.Config, and so packages nomad and consul, and an httpapi.Config.
//
// The existing hooks run while the span is open, and find it in their context.
// A panic in an existing CallStart or AttemptStart goes to OpenTelemetry's error handler.
func Hooks(existing client.Hooks, opts ...Option) client.Hooks {
	r := newRecorder(opts)
	c := &clientRecorder{r, newClientMetrics(r.meter), newMethods(r)}
	hooks := existing
	hooks.CallStart = chainStart(c.startCall, existing.CallStart)
	hooks.AttemptStart = chainStart(c.startAttempt, existing.AttemptStart)
	hooks.Call = chainEnd(c.endCall, existing.Call)
	hooks.Attempt = chainEnd(c.endAttempt, existing.Attempt)
	hooks.Move = chainEnd(c.countMove, existing.Move)
	return hooks
}

func chainStart[Event any](ours, theirs func(context.Context, Event) context.Context) func(context.Context, Event) context.Context {
	if theirs == nil {
		return ours
	}
	return func(ctx context.Context, event Event) (result context.Context) {
		result = ours(ctx, event)
		defer func() { // the client would drop the context after a panic, and the span would never end
			if value := recover(); value != nil {
				otel.Handle(fmt.Errorf("punctual: a hook panicked: %v", value))
			}
		}()
		if child := theirs(result, event); child != nil {
			return valuesOfBoth{child, result}
		}
		return result
	}
}

// valuesOfBoth keeps our values when a hook returns a context that is not a child of ours.
type valuesOfBoth struct {
	context.Context
	ours context.Context
}

func (c valuesOfBoth) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.ours.Value(key)
}

func chainEnd[Event any](ours, theirs func(Event)) func(Event) {
	if theirs == nil {
		return ours
	}
	return func(event Event) {
		defer ours(event) // even if theirs panics
		theirs(event)
	}
}
