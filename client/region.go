package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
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
func (r *region) learn(ctx context.Context, l link, refused string) error {
	select {
	case r.learner <- struct{}{}:
		defer func() { <-r.learner }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.get() != refused {
		return nil
	}
	name, err := askRegion(ctx, l)
	if err == nil {
		r.name.Store(&name)
	}
	return err
}

// askRegion finds, among several regions, the one whose peers are the server's own.
func askRegion(ctx context.Context, l link) (string, error) {
	names, err := ask[[]string](ctx, l, l.client.spec.RegionsMethod, "")
	if err != nil {
		return "", err
	}
	if len(names) == 1 {
		return names[0], nil
	}
	own, err := ask[[]string](ctx, l, "Status.Peers", "")
	if err != nil {
		return "", err
	}
	for _, name := range names {
		// A region that cannot be reached is not the server's own.
		if peers, err := ask[[]string](ctx, l, "Status.Peers", name); err == nil && len(peers) > 0 && route.SameElements(peers, own) {
			return name, nil
		}
	}
	return "", errors.Join(ctx.Err(), fmt.Errorf("%w: cannot tell which of %q is the server's region; configure it", rpc.ErrUnavailable, names))
}
