package client

import (
	"context"
	"sync/atomic"

	"github.com/punctual/punctual/internal/transport"
)

// region is the servers' own region or datacenter. It is learned only when a
// server refuses a request for lack of one, so it costs nothing otherwise.
type region struct {
	name    atomic.Pointer[string]
	learner chan struct{} // held by the one call that asks
}

func newRegion() *region { return &region{learner: make(chan struct{}, 1)} }

func (r *region) get() string {
	if name := r.name.Load(); name != nil {
		return *name
	}
	return ""
}

// learn asks the server, unless another call has replaced the name that was refused.
func (r *region) learn(ctx context.Context, conn *transport.Conn, refused string) error {
	select {
	case r.learner <- struct{}{}:
		defer func() { <-r.learner }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.get() != refused {
		return nil
	}
	name, err := conn.Region(ctx)
	if err == nil {
		r.name.Store(&name)
	}
	return err
}
