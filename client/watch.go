package client

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Update is one state of the data that is watched.
type Update[Reply any] struct {
	// Reply is the consumer's to keep or change.
	Reply *Reply
	// Reset says that the leader has confirmed a lower index than the last: the
	// cluster was restored or rebuilt. Whatever was derived from earlier updates is void.
	Reset bool
}

// WatchOption adjusts a [Watch].
type WatchOption func(*watchOptions)

type watchOptions struct {
	minInterval time.Duration
	onConfirm   func(time.Time)
}

// MinInterval sets the least time between updates once a burst of three is spent.
// A lone change is never delayed. The default, which 0 also gives, is 100 ms.
func MinInterval(d time.Duration) WatchOption {
	return func(o *watchOptions) { o.minInterval = d }
}

// OnConfirm has f called, on the consumer's goroutine, each time a server confirms
// the data: before each update, and when a poll ends with nothing new. While all is
// well that is at least once in every MaxQueryTime and a sixteenth.
func OnConfirm(f func(time.Time)) WatchOption {
	return func(o *watchOptions) { o.onConfirm = f }
}

// Watch yields the current state at once, and then the latest state each time its
// index moves. Nothing is queued for a slow consumer. No update is older than the
// one before, or than req's MinQueryIndex, unless it is marked Reset.
//
// An outage shorter than [Config].Grace is invisible. A longer one, or an error that
// retrying cannot cure, yields an error about once every Grace. The watch goes on
// unless the consumer leaves the loop, and the first answer after an error is
// yielded even if nothing changed.
//
// The loop ends silently with the context. It ends after one last error if the
// client is closed, or an argument is bad. It runs on the consumer's goroutine, and leaves nothing behind.
func Watch[Req, Reply any](ctx context.Context, c *Client, method rpc.QueryMethod[Req, Reply], req Req, opts ...WatchOption) iter.Seq2[Update[Reply], error] {
	var options watchOptions
	for _, apply := range opts {
		if apply != nil {
			apply(&options)
		}
	}
	return func(yield func(Update[Reply], error) bool) {
		w := &watch[Req, Reply]{poll: typedCall[Req, Reply]{req: req}, onConfirm: options.onConfirm, pace: newPace(options.minInterval)}
		if options.minInterval < 0 {
			yield(Update[Reply]{}, badArgument(method.Name(), fmt.Errorf("MinInterval is negative (%v)", options.minInterval)))
			return
		}
		for {
			if err := w.poll.prepare(ctx, c, method.Name(), rpc.KindQuery); err != nil {
				yield(Update[Reply]{}, err)
				return
			}
			if !w.round(yield) {
				return
			}
		}
	}
}

type watch[Req, Reply any] struct {
	following
	poll      typedCall[Req, Reply]
	onConfirm func(time.Time)
	pace      pace
	upToDate  bool // the last thing yielded was an update

	// A server that was found to be behind could not wake a stale poll, so for a while the leader is asked.
	distrusted    *session
	distrustedEnd time.Time
}

// round makes one poll, and reports whether the watch goes on.
func (w *watch[Req, Reply]) round(yield func(Update[Reply], error) bool) bool {
	c := &w.poll.call
	w.begin(c, any(&w.poll.copy).(query.Request).TimeToBlock())
	err := c.run()
	if c.doubt.distrusted != w.distrusted {
		w.distrusted, w.distrustedEnd = c.doubt.distrusted, time.Now().Add(shunTime)
	}
	if err != nil {
		w.upToDate = false
		return w.afterError(c, err, func(err error) bool { return yield(Update[Reply]{}, err) })
	}

	reply, index := w.poll.reply, c.attempt.meta.Index
	w.poll.reply = nil // a parked watch holds no data
	any(&w.poll.req).(query.Blocking).QueryOptions().MinQueryIndex = index
	w.checked, w.informed, w.inOutage = c.attempt.session, true, false
	if w.onConfirm != nil {
		w.onConfirm(time.Now())
	}
	isNews := index != c.floor || !w.upToDate
	w.upToDate = true
	resume := w.pace.next(time.Now(), isNews)
	if isNews && !yield(Update[Reply]{Reply: reply, Reset: index < c.floor}, nil) {
		return false
	}
	c.pool.rest(c.caller, time.Until(resume))
	return true
}

// begin replaces the deadline of a poll with that of a watch's round.
func (w *watch[Req, Reply]) begin(c *call, wait time.Duration) {
	if w.distrusted != nil && c.start.After(w.distrustedEnd) {
		w.distrusted, w.checked = nil, nil // so it is tried with a read before a poll is parked on it
	}
	c.following, c.doubt.distrusted = &w.following, w.distrusted
	w.reported, w.inOutage, w.probing = w.inOutage, false, false
	switch {
	case w.reported:
		w.beginOutage(c)
	case !w.upToDate || wait == 0:
		w.probe(c)
	default:
		// With room for all of the server's jitter, an idle round is one request.
		slack := wait/16 + c.pool.config.Slack
		c.deadline = retry.NewDeadline(c.start, wait, slack, slack+c.pool.config.Grace)
	}
}
