package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

// A change waits gatherFor, as others come with it, and states are at least stateGap apart.
const gatherFor, stateGap = 5 * time.Millisecond, 50 * time.Millisecond

// Each keeps one watch for each key of names, and shares a map of their replies. A key's watch is
// Share(ctx, source, request(key), opts...), and stops when the key leaves. Each ends with ctx or with names.
//
// The first state comes when every key has answered or failed. A key is in the map once it has answered, and
// keeps its last reply while it fails. [Shared.Status] has an error while names or any key has one, and the FreshAt of the
// oldest; that is zero while a key fails that has never answered. A state never changes, and a burst of changes makes few.
//
// [Shared.Updates] yields a first state that lacks keys which fail, and then the error. [Shared.Get] cannot
// say both, so until a state has had every key, it acts as if there were no state.
func Each[List any, K comparable, Req, Reply any](
	ctx context.Context,
	names *Shared[List],
	keys func(*List) []K,
	source func(context.Context, Req, ...client.WatchOption) iter.Seq2[client.Update[Reply], error],
	request func(K) Req,
	opts ...client.WatchOption,
) *Shared[map[K]*Reply] {
	s := &Shared[map[K]*Reply]{latest{ctx: ctx}}
	switch {
	case ctx == nil:
		s.latest.end(errNilContext)
	case names == nil || keys == nil || source == nil || request == nil:
		s.latest.end(fmt.Errorf("%w: an argument of Each is nil", rpc.ErrInvalid))
	default:
		opts = slices.Clone(opts)
		g := &group[K, Reply]{
			out: &s.latest, names: part{watch: &names.latest}, wake: make(chan struct{}, 1),
			keys:  func(list any) []K { return keys(list.(*List)) },
			start: func(ctx context.Context, key K) *latest { return &Share(ctx, source, request(key), opts...).latest },
		}
		go g.run(ctx)
	}
	return s
}

// group makes the states of one [Each].
type group[K comparable, Reply any] struct {
	out   *latest
	names part
	keys  func(list any) []K
	start func(context.Context, K) *latest
	wake  chan struct{}

	members  []*member[K] // in the order of keys; replaced, and never changed
	state    map[K]*Reply // nil before the first
	wasWhole bool         // a state has had every key
	news
}

// news is what has happened since the last state.
type news struct{ changed, reset, failed bool }

// part is a watch that a group follows.
type part struct {
	watch *latest
	seen  state
}

type member[K comparable] struct {
	part
	key   K
	since time.Time
	stop  context.CancelFunc
}

func (g *group[K, Reply]) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer g.names.watch.notify(g.wake)()
	defer func() {
		if value := recover(); value != nil {
			g.out.end(fmt.Errorf("a function of Each panicked: %v\n%s", value, debug.Stack()))
		}
	}()
	for {
		if err := g.update(ctx); err != nil {
			g.out.endIfCancelled()
			g.out.end(err)
			return
		}
		earliest := time.Now().Add(stateGap)
		select {
		case <-g.wake:
		case <-ctx.Done():
		}
		select {
		case <-time.After(max(gatherFor, time.Until(earliest))):
		case <-ctx.Done():
		}
		select { // the update covers what has come meanwhile
		case <-g.wake:
		default:
		}
	}
}

// update returns the reason to end, if there is one.
func (g *group[K, Reply]) update(ctx context.Context) error {
	listed := g.read(&g.names)
	names := &g.names.seen
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case names.ended:
		return names.cause
	case listed:
		g.setKeys(ctx, g.keys(names.reply))
	}
	next, complete, failing := state{index: names.index, err: names.err}, names.reply != nil, 0
	var first *member[K]
	for _, m := range g.members {
		g.changed = g.read(&m.part) || g.changed
		next.index = max(next.index, m.seen.index)
		complete = complete && (m.seen.reply != nil || m.seen.err != nil)
		if m.seen.ended && errors.Is(m.seen.cause, rpc.ErrClosed) {
			return m.seen.cause
		}
		if m.seen.err != nil {
			if failing++; first == nil {
				first = m
			}
		}
	}
	if g.state == nil && !complete {
		g.out.setState(state{err: names.err}, false, false, g.failed, nil)
		g.failed = false
		return nil
	}
	if first != nil && next.err == nil {
		// A key that has ended must not pass for the end of the whole.
		next.err = fmt.Errorf("watch: %d of %d keys fail; %v: %w", failing, len(g.members), first.key, cmp.Or(first.seen.cause, first.seen.err))
	}
	g.publish(next)
	return nil
}

// read reports whether the part has a new reply.
func (g *group[K, Reply]) read(p *part) bool {
	before := p.seen
	p.seen = p.watch.load()
	g.reset = g.reset || p.seen.resets != before.resets && g.state != nil
	g.failed = g.failed || p.seen.failures != before.failures
	return p.seen.changes != before.changes
}

func (g *group[K, Reply]) setKeys(ctx context.Context, keys []K) {
	old := make(map[K]*member[K], len(g.members))
	for _, m := range g.members {
		old[m.key] = m
	}
	listed := make(map[K]bool, len(keys))
	g.members = make([]*member[K], 0, len(keys))
	for _, key := range keys {
		if listed[key] {
			continue
		}
		m := old[key]
		if listed[key] = true; m == nil {
			ctx, stop := context.WithCancel(ctx)
			m = &member[K]{part: part{watch: g.start(ctx, key)}, key: key, since: time.Now(), stop: stop}
			m.watch.notify(g.wake) // for as long as that watch exists
		}
		g.members = append(g.members, m)
	}
	for key, m := range old {
		if !listed[key] {
			m.stop()
			g.changed = g.changed || m.seen.reply != nil
		}
	}
}

func (g *group[K, Reply]) publish(next state) {
	if g.state == nil {
		g.changed, g.failed = true, next.err != nil
	}
	if g.changed {
		g.state = make(map[K]*Reply, len(g.members))
		for _, m := range g.members {
			if m.seen.reply != nil {
				g.state[m.key] = m.seen.reply.(*Reply)
			}
		}
	}
	g.wasWhole = g.wasWhole || len(g.state) == len(g.members)
	next.reply, next.partial = new(g.state), !g.wasWhole
	names, members := g.names.watch, g.members
	g.out.setState(next, g.changed, g.reset, g.failed, func() time.Time { return oldestOf(names, members) })
	g.news = news{}
}

// oldestOf takes a key that has yet to answer for as fresh as when it came.
func oldestOf[K comparable](names *latest, members []*member[K]) time.Time {
	oldest := names.status().FreshAt
	for _, m := range members {
		status := m.watch.status()
		if status.FreshAt.IsZero() && (status.Err == nil || m.watch.ctx.Err() != nil) {
			status.FreshAt = m.since
		}
		if status.FreshAt.Before(oldest) {
			oldest = status.FreshAt
		}
	}
	return oldest
}
