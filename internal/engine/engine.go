package engine

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
)

// Engine is what all the calls of one client share. Its settings mean what they do in client.Config.
type Engine struct {
	Router *route.Router

	Timeout, Grace, Slack, KeepAlive time.Duration
	Backoff                          retry.Backoff

	// The hooks may be nil.
	OnCall    func(CallEvent)
	OnAttempt func(AttemptEvent)

	regions regions
}

// CallEvent converts to client.CallEvent, which describes the fields.
type CallEvent struct {
	Context  context.Context
	Method   string
	Attempts int
	Duration time.Duration
	Err      error
}

// AttemptEvent converts to client.AttemptEvent, which describes the fields.
type AttemptEvent struct {
	Context  context.Context
	Method   string
	Server   string
	Attempt  int
	Wait     time.Duration
	Duration time.Duration
	Err      error
}

// Sleep returns after d, or when the context or the client ends.
func (e *Engine) Sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		sleep(ctx, d, e.Router.Context().Done())
	}
}

func sleep(ctx context.Context, d time.Duration, interrupt <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-interrupt:
	case <-ctx.Done():
	}
}
