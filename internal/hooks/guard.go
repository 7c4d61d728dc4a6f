package hooks

import (
	"context"
	"fmt"

	"github.com/punctual/punctual/rpc"
)

// Guard returns hooks whose panics are logged. An unused one stays nil, so that a call builds no event for it.
func Guard(h Hooks, logger rpc.Logger) Hooks {
	return Hooks{
		Call: guard(h.Call, logger), Attempt: guard(h.Attempt, logger),
		Dial: guard(h.Dial, logger), Retire: guard(h.Retire, logger), Move: guard(h.Move, logger),
		CallStart: guardStart(h.CallStart, logger), AttemptStart: guardStart(h.AttemptStart, logger),
	}
}

// Run calls the hook, if there is one.
func Run[Event any](hook func(Event), event Event) {
	if hook != nil {
		hook(event)
	}
}

func guard[Event any](hook func(Event), logger rpc.Logger) func(Event) {
	if hook == nil {
		return nil
	}
	return func(event Event) {
		defer logPanic(logger)
		hook(event)
	}
}

// guardStart is guard for a hook that returns a context. After a panic that is nil.
func guardStart[Event any](hook func(context.Context, Event) context.Context, logger rpc.Logger) func(context.Context, Event) context.Context {
	if hook == nil {
		return nil
	}
	return func(ctx context.Context, event Event) context.Context {
		defer logPanic(logger)
		return hook(ctx, event)
	}
}

func logPanic(logger rpc.Logger) {
	if value := recover(); value != nil {
		logger.Error("a hook panicked", "panic", fmt.Sprint(value))
	}
}
