package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// These are the types beneath the events of package client, which describes the fields.
type (
	callStartEvent = struct {
		Method   string
		Blocking bool
	}
	attemptStartEvent = struct {
		Method  string
		Attempt int
		After   rpc.Reason
	}
	callEvent = struct {
		Context  context.Context
		Method   string
		Attempts int
		Duration time.Duration
		Err      error
		Reason   rpc.Reason
		Blocking bool
		Late     time.Duration
	}
	attemptEvent = struct {
		Context  context.Context
		Method   string
		Server   string
		Attempt  int
		Wait     time.Duration
		Duration time.Duration
		Err      error
		Reason   rpc.Reason
	}
	dialEvent = struct {
		Server   string
		Duration time.Duration
		Err      error
	}
	retireEvent = struct {
		Server string
		Err    error
	}
	moveEvent = struct {
		Server string
		Reason string
	}
)

// Hooks are a client's hooks, with their panics logged. The zero value has none.
type Hooks struct {
	callStart    func(context.Context, callStartEvent) context.Context
	attemptStart func(context.Context, attemptStartEvent) context.Context

	call    func(callEvent)
	attempt func(attemptEvent)
	dial    func(dialEvent)
	retire  func(retireEvent)
	move    func(moveEvent)
}

// publicHooks is the type beneath client.Hooks.
type publicHooks[C, A, D, R, M, CS, AS any] = struct {
	Call         func(C)
	Attempt      func(A)
	Dial         func(D)
	Retire       func(R)
	Move         func(M)
	CallStart    func(context.Context, CS) context.Context
	AttemptStart func(context.Context, AS) context.Context
}

// NewHooks takes a client.Hooks.
func NewHooks[C ~callEvent, A ~attemptEvent, D ~dialEvent, R ~retireEvent, M ~moveEvent, CS ~callStartEvent, AS ~attemptStartEvent](
	logger rpc.Logger, h publicHooks[C, A, D, R, M, CS, AS],
) Hooks {
	return Hooks{
		guardedStart(logger, h.CallStart, func(e callStartEvent) CS { return CS(e) }),
		guardedStart(logger, h.AttemptStart, func(e attemptStartEvent) AS { return AS(e) }),
		guarded(logger, h.Call, func(e callEvent) C { return C(e) }),
		guarded(logger, h.Attempt, func(e attemptEvent) A { return A(e) }),
		guarded(logger, h.Dial, func(e dialEvent) D { return D(e) }),
		guarded(logger, h.Retire, func(e retireEvent) R { return R(e) }),
		guarded(logger, h.Move, func(e moveEvent) M { return M(e) }),
	}
}

// guarded leaves an unused hook nil, so that a call builds no event for it.
func guarded[Event, Public any](logger rpc.Logger, hook func(Public), convert func(Event) Public) func(Event) {
	if hook == nil {
		return nil
	}
	return func(event Event) {
		defer logPanic(logger)
		hook(convert(event))
	}
}

// guardedStart is guarded for a hook that returns a context. After a panic that is nil.
func guardedStart[Event, Public any](
	logger rpc.Logger, hook func(context.Context, Public) context.Context, convert func(Event) Public,
) func(context.Context, Event) context.Context {
	if hook == nil {
		return nil
	}
	return func(ctx context.Context, event Event) context.Context {
		defer logPanic(logger)
		return hook(ctx, convert(event))
	}
}

func logPanic(logger rpc.Logger) {
	if value := recover(); value != nil {
		logger.Error("a hook panicked", "panic", fmt.Sprint(value))
	}
}

func (h Hooks) hookRouter(config *route.Config) {
	config.OnDial = func(server string, took time.Duration, err error) { run(h.dial, dialEvent{server, took, err}) }
	config.OnRetire = func(server string, err error) { run(h.retire, retireEvent{server, err}) }
	config.OnMove = func(server, reason string) { run(h.move, moveEvent{server, reason}) }
}

func run[Event any](hook func(Event), event Event) {
	if hook != nil {
		hook(event)
	}
}
