package engine

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/hooks"
	"github.com/punctual/punctual/internal/route"
)

// Config configures an [Engine]. A field means what it does in client.Config.
type Config struct {
	Route route.Config // the engine shares its Timeout, Backoff and Hooks

	Grace, Slack, KeepAlive time.Duration
	// WaitsForLiveServer has Timeout bound only the retries of a call that does not block.
	// An attempt then lasts for as long as its server is alive.
	WaitsForLiveServer bool
}

// Engine is what all the calls of one client share.
type Engine struct {
	Router *route.Router

	config  Config
	regions regions
	sizes   replySizes
}

// New returns an engine with a router of its own, which must be closed.
func New(config Config) *Engine {
	config.Route.Hooks = hooks.Guard(config.Route.Hooks, config.Route.Logger)
	return &Engine{Router: route.New(config.Route), config: config}
}

// Sleep returns after d, or when the context or the client ends.
func (e *Engine) Sleep(ctx context.Context, d time.Duration) {
	Sleep(ctx, d, e.Router.Context().Done())
}

// Sleep returns after d, when the context ends, or when interrupt is closed.
func Sleep(ctx context.Context, d time.Duration, interrupt <-chan struct{}) {
	if d <= 0 {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-interrupt:
	case <-ctx.Done():
	}
}
