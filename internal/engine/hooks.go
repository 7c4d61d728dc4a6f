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
	callEvent = struct {
		Context  context.Context
		Method   string
		Attempts int
		Duration time.Duration
		Err      error
	}
	attemptEvent = struct {
		Context  context.Context
		Method   string
		Server   string
		Attempt  int
		Wait     time.Duration
		Duration time.Duration
		Err      error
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
	call    func(callEvent)
	attempt func(attemptEvent)
	dial    func(dialEvent)
	retire  func(retireEvent)
	move    func(moveEvent)
}

// NewHooks takes the fields of a client.Hooks, any of which may be nil.
func NewHooks[C ~callEvent, A ~attemptEvent, D ~dialEvent, R ~retireEvent, M ~moveEvent](
	logger rpc.Logger, call func(C), attempt func(A), dial func(D), retire func(R), move func(M),
) Hooks {
	return Hooks{
		guarded(logger, call, func(e callEvent) C { return C(e) }),
		guarded(logger, attempt, func(e attemptEvent) A { return A(e) }),
		guarded(logger, dial, func(e dialEvent) D { return D(e) }),
		guarded(logger, retire, func(e retireEvent) R { return R(e) }),
		guarded(logger, move, func(e moveEvent) M { return M(e) }),
	}
}

// guarded leaves an unused hook nil, so that a call builds no event for it.
func guarded[Event, Public any](logger rpc.Logger, hook func(Public), convert func(Event) Public) func(Event) {
	if hook == nil {
		return nil
	}
	return func(event Event) {
		defer func() {
			if value := recover(); value != nil {
				logger.Error("a hook panicked", "panic", fmt.Sprint(value))
			}
		}()
		hook(convert(event))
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
