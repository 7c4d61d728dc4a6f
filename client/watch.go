package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/query"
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
		if options.minInterval < 0 {
			yield(Update[Reply]{}, badArgument(method.Name(), fmt.Errorf("MinInterval is negative (%v)", options.minInterval)))
			return
		}
		w := &watch[Req, Reply]{client: c, method: method.Name(), onConfirm: options.onConfirm, pace: newPace(options.minInterval)}
		w.req = req
		for goOn := true; goOn; {
			goOn = w.next(ctx, yield)
		}
	}
}

type watch[Req, Reply any] struct {
	typed[Req, Reply]
	polls     engine.Watch
	client    *Client
	method    string
	onConfirm func(time.Time)
	pace      pace
	upToDate  bool // the last thing yielded was an update
}

// next makes one call, and reports whether the watch goes on.
func (w *watch[Req, Reply]) next(ctx context.Context, yield func(Update[Reply], error) bool) bool {
	request, err := w.prepare(ctx, w.client, w.method, rpc.KindQuery)
	if err != nil {
		yield(Update[Reply]{}, err)
		return false
	}
	index, err := w.polls.Next(ctx, w.client.engine, request, &w.exchange)
	if err != nil {
		w.upToDate = false
		return yieldError(ctx, yield, err)
	}

	reply := w.takeReply()
	any(&w.req).(query.Blocking).QueryOptions().MinQueryIndex = index
	if w.onConfirm != nil {
		w.onConfirm(time.Now())
	}
	isUpdate := index != request.Index || !w.upToDate
	w.upToDate = true
	resume := w.pace.next(time.Now(), isUpdate)
	if isUpdate && !yield(Update[Reply]{Reply: reply, Reset: index < request.Index}, nil) {
		return false
	}
	w.client.engine.Sleep(ctx, time.Until(resume))
	return true
}

// yieldError reports whether a watch or a subscription goes on after err. It yields
// nothing once the context has ended, since the consumer knows that.
func yieldError[Item any](ctx context.Context, yield func(Item, error) bool, err error) bool {
	var none Item
	return ctx.Err() == nil && yield(none, err) && !errors.Is(err, rpc.ErrClosed)
}
