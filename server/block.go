package server

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/query"
)

const (
	defaultMaxWait = 5 * time.Minute
	longestWait    = 50 * 365 * 24 * time.Hour // leaves room for jitter
)

// Block is the server's half of a blocking query; call it from a handler. It runs
// read now and after each change of index, until the reply's Index is greater than
// opts.MinQueryIndex or the wait has ended, and returns the last reply.
//
// If read leaves the reply's Index at 0, Block sets it to the value of index. If read sets it
// to the index of the item that it read, changes to other items do not end the poll.
//
// The wait is capped at [Config].MaxWait, and up to a sixteenth is added so that
// polls drift apart. Block fails when the client cancels or disconnects, or when the server shuts down.
func Block[Reply any, PReply interface {
	*Reply
	query.Reply
}](ctx context.Context, opts query.Options, index *Index, read func() (*Reply, error)) (*Reply, error) {
	for wait := newPollWait(opts); ; {
		current, changed := index.watch()
		reply, err := read()
		if err != nil {
			return nil, err
		}
		if reply == nil {
			reply = new(Reply)
		}
		meta := PReply(reply).QueryMeta()
		if meta.Index == 0 {
			meta.Index = current
		}
		if wait.endsWith(meta.Index) {
			return reply, nil
		}
		if err := wait.until(ctx, changed); err != nil {
			return nil, err
		}
	}
}

// pollWait is the time that a poll may block.
type pollWait struct {
	opts    query.Options
	over    bool
	timeout *time.Timer // nil until the poll first blocks
}

func newPollWait(opts query.Options) pollWait {
	return pollWait{opts: opts, over: opts.MinQueryIndex == 0}
}

// endsWith reports whether a reply with that index is the poll's answer.
func (w *pollWait) endsWith(index uint64) bool { return w.over || index > w.opts.MinQueryIndex }

// until returns when event is closed, or the wait is over.
func (w *pollWait) until(ctx context.Context, event <-chan struct{}) error {
	maxWait, stopping := blockLimits(ctx)
	if w.timeout == nil {
		w.timeout = time.NewTimer(jittered(w.opts.MaxQueryTime, maxWait))
	}
	select {
	case <-event:
	case <-w.timeout.C:
		w.over = true
	case <-ctx.Done():
		return ctx.Err()
	case <-stopping:
		return errShuttingDown
	}
	return nil
}

func jittered(asked, maxWait time.Duration) time.Duration {
	if asked <= 0 {
		asked = defaultMaxWait
	}
	wait := min(asked, maxWait, longestWait)
	return wait + rand.N(dialect.MaxJitter(wait)+1)
}
