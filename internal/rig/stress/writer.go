package stress

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/punctual/punctual/rpc"
)

// writeSparsely starts early, so that even a run shorter than its pause sees a change.
func (r *run) writeSparsely(ctx context.Context, c caller, rng *rand.Rand) {
	for pause := min(r.writePause(), r.duration/10, time.Second); sleep(ctx, pause); pause = r.writePause() {
		r.put(ctx, c, write{key: rng.IntN(r.keys())})
	}
}

// put writes the next value under w.key, and records what became of it.
func (r *run) put(ctx context.Context, c caller, w write) rpc.Outcome {
	var value int
	w.from = r.now()
	r.record(func(h *history) {
		h.writes = append(h.writes, w)
		value = len(h.writes)
	})

	index, err := c.put(ctx, w.key, uint64(value))
	w.to, w.index, w.outcome = r.now(), index, rpc.OutcomeOf(err)

	if err != nil && ctx.Err() == nil {
		w.err = err
		r.log.Warn("a write was not acknowledged", "outcome", w.outcome, "error", err)
	}
	r.record(func(h *history) { h.writes[value-1] = w })
	return w.outcome
}
