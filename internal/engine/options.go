package engine

import (
	"context"
	"time"
)

// Options is the part of client.CallOptions that the engine carries.
type Options struct {
	Timeout  time.Duration
	Metadata map[string]string
}

type optionsKey struct{}

// WithOptions replaces the options in a context.
func WithOptions(ctx context.Context, options Options) context.Context {
	return context.WithValue(ctx, optionsKey{}, options)
}

// OptionsOf returns the options in a context. They must not be changed.
func OptionsOf(ctx context.Context) Options {
	options, _ := ctx.Value(optionsKey{}).(Options)
	return options
}

// timeout is the budget of a round that does not block.
func (c *Call) timeout() time.Duration {
	if timeout := OptionsOf(c.caller).Timeout; timeout > 0 {
		return timeout
	}
	return c.engine.config.Route.Timeout
}
