package stress

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
)

// pauseAfterError keeps a failing poller from spinning.
const pauseAfterError = 100 * time.Millisecond

// pollRepeatedly is what a user of the library writes: a call in a loop, with no retry logic.
func (r *run) pollRepeatedly(ctx context.Context, c caller, key int, rng *rand.Rand) {
	get := c.get
	if r.naive {
		get = func(ctx context.Context, key int, opts query.Options) (reading, error) {
			return getNaively(ctx, c, key, opts)
		}
	}
	index := uint64(emptyIndex)
	for ctx.Err() == nil {
		p := poll{key: key, minIndex: index, wait: r.randomWait(rng)}
		t := new(trace)

		p.from = r.now()
		p.reply, p.err = get(context.WithValue(ctx, traceKey{}, t), key, query.Options{MinQueryIndex: index, MaxQueryTime: p.wait})
		p.to = r.now()

		if ctx.Err() != nil && errors.Is(p.err, context.Canceled) {
			p.err, p.unfinished = nil, true
		}
		r.record(func(h *history) {
			p.interrupted, p.heldTo = t.interrupted, t.heldTo
			h.polls = append(h.polls, p)
		})
		if p.err != nil {
			r.log.Debug("a poll failed", "error", p.err)
			sleep(ctx, pauseAfterError)
			continue
		}
		index = p.reply.index
	}
}

// randomWait is in whole milliseconds. nomad/api sends no less, so with a fraction its polls would seem early.
func (s settings) randomWait(rng *rand.Rand) time.Duration {
	shortest := s.maxWait / 10
	return (shortest + time.Duration(rng.Int64N(int64(s.maxWait-shortest)+1))).Truncate(time.Millisecond)
}

// A trace travels in a poll's context, which is how a hook knows whose attempt it sees.
// The history's lock guards it.
type trace struct {
	interrupted bool
	heldTo      time.Duration
}

type traceKey struct{}

// pollerHooks notes which polls a fault interrupts, and which server client number id uses.
func (r *run) pollerHooks(id int) client.Hooks {
	uses := func(server string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.serverOf[id] = server
	}
	return client.Hooks{
		Dial: func(e client.DialEvent) {
			if e.Err == nil {
				uses(e.Server)
			}
		},
		Attempt: func(e client.AttemptEvent) {
			t, ok := e.Context.Value(traceKey{}).(*trace)
			if !ok {
				return
			}
			now := r.now()
			attempt := span{now - e.Duration, now}
			r.record(func(h *history) { t.heldTo = max(t.heldTo, h.heldTo(e.Server, attempt)) })
			switch {
			case e.Context.Err() != nil:
			case e.Err == nil:
				uses(e.Server)
			default:
				r.record(func(h *history) { t.interrupted = t.interrupted || h.faultExplains(e.Server, attempt) })
				abandonIfNaive(e.Context)
			}
		},
	}
}
