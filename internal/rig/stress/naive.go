package stress

import (
	"context"
	"time"

	"github.com/punctual/punctual/query"
)

const naiveBackoff = 20 * time.Millisecond

type abandonKey struct{}

// getNaively is the control: the usual retry loop, which sends the same request
// again. It shares the library's connections but not its retries, as the first
// attempt that fails cancels the call.
func getNaively(ctx context.Context, c caller, key int, opts query.Options) (reading, error) {
	for {
		callCtx, abandon := context.WithCancel(ctx)
		reply, err := c.get(context.WithValue(callCtx, abandonKey{}, abandon), key, opts)
		abandoned := callCtx.Err() != nil
		abandon()
		if err == nil || !abandoned {
			return reply, err
		}
		if !sleep(ctx, naiveBackoff) {
			return reading{}, ctx.Err()
		}
	}
}

func abandonIfNaive(ctx context.Context) {
	if abandon, ok := ctx.Value(abandonKey{}).(context.CancelFunc); ok {
		abandon()
	}
}
