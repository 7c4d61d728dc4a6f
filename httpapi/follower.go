package httpapi

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/rpc"
)

var errOutOfTouch = fmt.Errorf("%w: the poll has been out of touch with every server", rpc.ErrUnavailable)

type followerKey struct{}

// follower is what a [Source] and a transport tell each other of one call. It passes through the official client in the context.
type follower struct {
	index      uint64
	fromLeader bool
	freshness  *engine.Freshness
	cancel     func()

	grace  atomic.Int64 // of the transport
	taken  atomic.Bool  // by a poll
	gaveUp atomic.Bool  // the transport has cancelled the call
}

// follow runs a request that a source has made.
func (c *call) follow(ctx context.Context, f *follower, run *engine.Call) error {
	request, grace := c.request.Request, c.transport.config.Grace
	f.grace.Store(int64(grace))
	request.Stale = request.Stale && !f.fromLeader
	if request.Wait == 0 || request.Index != f.index || f.taken.Swap(true) {
		return run.Do(ctx, c.cluster.engine, &request, c)
	}
	request.Freshness, c.freshness = f.freshness, f.freshness

	// A poll alone would hide an outage until its deadline, and a watch reports one after Grace.
	var ended atomic.Bool
	var timer *time.Timer
	timer = time.AfterFunc(longestCall, func() {
		switch left := grace - time.Since(f.freshness.At()); {
		case ended.Load():
		case left <= 0 && c.hidFailure():
			f.gaveUp.Store(true)
			f.cancel()
		default:
			timer.Reset(max(left, grace/16))
		}
	})
	timer.Reset(grace) // now that the function can see it
	defer timer.Stop()
	defer ended.Store(true)
	return run.Do(ctx, c.cluster.engine, &request, c)
}
