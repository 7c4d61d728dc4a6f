package server

import (
	"context"
	"time"
)

// serverKey finds the *Server in a handler's context.
type serverKey struct{}

// blockLimits returns the longest wait of a poll, and a channel that is closed when polls must be released.
func blockLimits(ctx context.Context) (maxWait time.Duration, stopping <-chan struct{}) {
	if s, ok := ctx.Value(serverKey{}).(*Server); ok {
		return s.config.MaxWait, s.stopping.Done()
	}
	return defaultMaxWait, nil
}
