package watch

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/punctual/punctual/rpc"
)

// Any yields nil as soon as all the watches have a state, and again each time one or more of them
// have changed. Read them with [Shared.Get]: a change that comes meanwhile gives another nil.
// Each has its own poll, so their states may be from different moments.
//
// Any also yields the watches' errors, and nil when one is over. If a watch is still failing
// after a nil, its error is yielded again.
//
// The loop ends silently with ctx. If one of the watches ends first, the loop ends after [ErrEnded].
func Any(ctx context.Context, watches []Watch, opts ...Option) iter.Seq[error] {
	return func(yield func(error) bool) {
		follow(ctx, watches, append(slices.Clip(opts), wholeStates), func(e event) bool { return yield(e.err) })
	}
}

func checkWatches(watches []Watch) error {
	if len(watches) == 0 {
		return fmt.Errorf("watch: %w: no watches were given", rpc.ErrInvalid)
	}
	for i, w := range watches {
		if w == nil || w.shared() == nil {
			return fmt.Errorf("watch: %w: watch %d of %d is nil", rpc.ErrInvalid, i+1, len(watches))
		}
	}
	return nil
}

// wholeStates has a consumer wait for what [Shared.Get] would.
func wholeStates(o *options) error {
	o.whole = true
	return nil
}
