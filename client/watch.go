package client

import (
	"context"
	"iter"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/watching"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// Update is one state of the data that is watched.
type Update[Reply any] struct {
	// Reply is the consumer's to keep. It may also change it, unless the watch has [ReuseRows].
	Reply *Reply
	// Reset says that the leader has confirmed a lower index than the last. A restore or a rebuild
	// causes that, and so can ordinary garbage collection. Reply is the whole present state as
	// always, but indexes from earlier updates cannot be compared with later ones.
	Reset bool
}

// Watch yields the current state at once, and then the latest state each time its index
// moves. Contents can also change while the index does not; those are yielded by the end of the
// next poll. Nothing is queued for a slow consumer. No update has a lower index than the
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
	options := watching.Apply(opts)
	return func(yield func(Update[Reply], error) bool) {
		if err := options.Check(); err != nil {
			yield(Update[Reply]{}, badArgument(method.Name(), err))
			return
		}
		w := &watch[Req, Reply]{client: c, method: method.Name(), options: options, pace: watching.NewPace(options.MinInterval)}
		w.req, w.polls.Freshness, w.held.snapshot = req, options.TrackFreshness(), &codec.Snapshot{KeepRows: options.ReuseRows}
		for goOn := true; goOn; {
			goOn = w.next(ctx, yield)
		}
	}
}

// watch is a payload that also compares each reply with the consumer's.
type watch[Req, Reply any] struct {
	typed[Req, Reply]
	polls   engine.Watch
	client  *Client
	method  string
	options *watching.Options
	pace    watching.Pace

	hasState     bool
	upToDate     bool     // the last thing yielded was an update
	held, latest contents // of the last update, and of the last reply
	bases        bases
}

// contents is what a watch knows of a reply that it has handed over.
type contents struct {
	digest   uint64
	snapshot *codec.Snapshot
}

// next makes one call, and reports whether the watch goes on.
func (w *watch[Req, Reply]) next(ctx context.Context, yield func(Update[Reply], error) bool) bool {
	request, err := w.prepare(ctx, w.client, w.method, rpc.KindQuery)
	if err != nil {
		yield(Update[Reply]{}, err)
		return false
	}
	w.exchange.payload = w
	request.Stale = request.Stale && (w.hasState || !w.options.StartFromLeader)
	index, err := w.polls.Next(ctx, w.client.engine, &request, &w.exchange)
	if err != nil {
		w.upToDate, w.reply, w.latest, w.bases.latest = false, nil, contents{}, nil
		return watching.YieldError(ctx, yield, err)
	}

	update := Update[Reply]{Reply: w.takeReply(), Reset: index < request.Index}
	any(&w.req).(query.Blocking).QueryOptions().MinQueryIndex = index
	w.options.Confirm()
	isUpdate := !w.upToDate || w.differs() || update.Reset || index != request.Index && !w.options.OnlyChanges
	w.accept()
	resume := w.pace.Next(time.Now(), isUpdate)
	if isUpdate && !yield(update, nil) {
		return false
	}
	w.client.engine.Sleep(ctx, time.Until(resume))
	return true
}

func (w *watch[Req, Reply]) differs() bool { return w.hasState && w.latest.digest != w.held.digest }

// accept makes the last reply the one that later ones are compared with.
func (w *watch[Req, Reply]) accept() {
	w.latest.snapshot.Settle(w.held.snapshot)
	w.hasState, w.upToDate, w.held = true, true, w.latest
	w.bases.accept()
}

func (w *watch[Req, Reply]) base() *base { return w.bases.held }

func (w *watch[Req, Reply]) decode(ctx context.Context, a *attempt, body codec.Value) (engine.Reply, error) {
	whole, err := w.bases.receive(a, body)
	if err != nil {
		return engine.Reply{}, err
	}
	var snapshot *codec.Snapshot
	earlier := w.held.snapshot
	known := knownOf(a, body, earlier)
	reply, err := w.decodeWith(ctx, whole, func(v codec.Value, into *Reply) (err error) {
		snapshot, err = codec.DecodeAfter(v, into, earlier, known)
		return err
	})
	if err != nil {
		return reply, err
	}
	if w.bases.latest != nil {
		w.bases.latest.snapshot = snapshot
	}
	meta := *reply.Meta
	*reply.Meta = query.Meta{}
	w.latest = contents{codec.Digest(snapshot, w.reply), snapshot}
	*reply.Meta, reply.Differs = meta, w.differs()
	return reply, nil
}
