package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/punctual/punctual/clustertest"
)

// world runs one schedule, and keeps all that the checks need to know of it.
type world struct {
	schedule
	t       *testing.T
	began   time.Time
	cluster *clustertest.Cluster
	addrs   []string
	table   *clustertest.Table[int]
	client  caller
	backup  clustertest.Snapshot

	calls     []*call
	end       moment // when the watches were stopped
	openAtEnd int

	mu      sync.Mutex
	indexes []uint64 // by version
	history []version
	phases  []phase
	conns   []*conn
	dials   []dial
	retired []retirement
	left    []departure
	log     []entry
}

type entry struct {
	at     moment
	format string
	args   []any
}

func (w *world) now() moment                 { return time.Since(w.began) }
func (w *world) momentOf(t time.Time) moment { return t.Sub(w.began) }
func (w *world) roundTrip() time.Duration    { return 2 * w.latency }

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// note adds to the story that a failure prints. The caller holds w.mu.
func (w *world) note(format string, args ...any) {
	w.log = append(w.log, entry{w.now(), format, args})
}

// run plays s inside the current bubble, and leaves nothing running.
func run(t *testing.T, s schedule) *world {
	w := &world{schedule: s, t: t, began: time.Now(), indexes: []uint64{1}, history: []version{{index: 1}}}
	var test clustertest.TB = t
	if s.over == overHTTP {
		test = withHTTP{t, s.dialect}
	}
	w.cluster = clustertest.New(test, clustertest.Config{
		Servers: s.servers, Dialect: s.dialect, Latency: s.latency, Election: s.election, MaxWait: s.maxWait, KeepAbandoned: true,
	})
	w.addrs = w.cluster.Addrs()
	w.phases = []phase{{servers: make([]health, s.servers)}}
	w.table = clustertest.NewTable(w.cluster, 0)
	if s.seeded {
		w.change()
		w.backup = w.cluster.Snapshot()
		w.cluster.SkipTo(100)
		w.change()
	}
	if s.over == overHTTP {
		w.client = newHTTPCaller(w)
	} else {
		w.client = rpcCaller{w.cluster.Client(w.observeRPC)}
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var callers sync.WaitGroup
	steps := w.steps(ctx, &callers)
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	for _, step := range steps {
		time.Sleep(step.at - w.now())
		step.do()
	}
	w.drain()

	w.locked(func() { w.end = w.now() })
	w.openAtEnd = w.cluster.Stats().Open
	stop()
	time.Sleep(2 * cancelWithin)
	if err := w.client.Close(); err != nil {
		t.Errorf("Close: %v", err)
	}
	callers.Wait()
	time.Sleep(time.Second) // for whatever is still on the wire
	synctest.Wait()
	for _, c := range w.calls {
		c.requests = w.cluster.Requests(c.method)
		w.markFalseAlarms(c)
	}
	return w
}

type step struct {
	at moment
	do func()
}

func (w *world) steps(ctx context.Context, callers *sync.WaitGroup) []step {
	var steps []step
	for _, f := range w.faults {
		var victims []string
		steps = append(steps,
			step{f.at, func() { victims = w.victims(f); w.strike(f.kind, victims) }},
			step{f.at + f.lasts, func() { w.relent(f.kind, victims) }})
	}
	for _, at := range w.changes {
		steps = append(steps, step{at, w.change})
	}
	for id, plan := range w.schedule.calls {
		c := &call{callPlan: plan, id: id, end: never}
		w.calls = append(w.calls, c)
		w.mount(c)
		steps = append(steps, step{c.at, func() { callers.Go(func() { w.perform(ctx, c) }) }})
	}
	return append(steps, w.crowd(ctx, callers)...)
}

// drain lets the calls end, and the client recover from the last fault.
func (w *world) drain() {
	var limit moment
	for _, c := range w.calls {
		limit = max(limit, c.at+c.wait+timeout+grace)
	}
	for busy := true; busy; {
		time.Sleep(time.Second)
		w.locked(func() {
			running := slices.ContainsFunc(w.calls, func(c *call) bool { return c.kind != watch && c.end == never })
			busy = running && w.now() < limit || w.now() < w.settledFrom(w.current().since, anyLeader)+resetWithin
		})
	}
	if w.over == overHTTP {
		time.Sleep(idleFor + w.roundTrip())
	}
}

func (w *world) victims(f fault) []string {
	victim := ""
	switch f.target {
	case allServers:
		return w.addrs
	case theLeader:
		victim = w.cluster.Leader()
	case inUse:
		w.locked(func() {
			for _, c := range w.conns {
				if c.closed == never {
					victim = c.server
				}
			}
		})
	}
	return []string{cmp.Or(victim, w.addrs[f.pick%len(w.addrs)])}
}

func (w *world) strike(kind faultKind, victims []string) {
	synctest.Wait() // so that no write is between its handler and its commit
	c := w.cluster
	if kind == unlist {
		victims = victims[:1]
	}
	w.transition(kind, victims, func(h *health) { h.suffer(kind) })
	switch kind {
	case kill:
		c.Kill(victims...)
	case freeze:
		c.Freeze(victims...)
	case partition:
		c.Partition(victims...)
	case isolate:
		c.Isolate(victims...)
	case lag:
		c.Lag(victims...)
	case empty:
		c.Empty(victims...)
	case denyStale:
		c.DenyStale(victims...)
	case failCalls:
		c.FailCalls(noConn, victims...)
	case hangCalls:
		c.HangCalls(victims...)
	case throttle:
		c.Throttle(bandwidth, victims...)
	case unlist:
		w.setServers()
	case loseLeader:
		c.LoseLeader()
	case disconnect:
		c.Disconnect(victims...)
	case elect:
		c.Elect(victims...)
	case restore:
		w.rewind(kind)
		c.Restore(w.backup)
	case rebuild:
		w.rewind(kind)
		c.Rebuild(w.backup)
	}
	w.noteLeader()
}

func (w *world) relent(kind faultKind, victims []string) {
	switch kind {
	case kill:
		w.transition(restart, victims, func(h *health) { h.dead, h.frozen = false, false })
		w.cluster.Restart(victims...)
	case freeze, partition, isolate, lag, empty, denyStale, failCalls, hangCalls, throttle:
		w.transition(heal, victims, func(h *health) { *h = health{dead: h.dead, unlisted: h.unlisted} })
		w.cluster.Heal(victims...)
	case unlist:
		w.transition(relist, victims, func(h *health) { h.unlisted = false })
		w.setServers()
	case loseLeader:
		w.transition(elect, victims, func(*health) {})
		w.cluster.Elect(victims...)
	default:
		return
	}
	w.noteLeader()
}

func (w *world) setServers() {
	var listed []string
	w.locked(func() {
		for i, h := range w.current().servers {
			if !h.unlisted {
				listed = append(listed, w.addrs[i])
			}
		}
	})
	if err := w.client.(rpcCaller).SetServers(listed); err != nil {
		w.t.Errorf("SetServers: %v", err)
	}
}

// rewind records that the table goes back to the backup.
func (w *world) rewind(cause faultKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	v := version{since: w.now(), cause: cause}
	if w.seeded {
		v.number = 1
	}
	v.index = w.indexes[v.number]
	w.history = append(w.history, v)
}

// story tells what happened, with the details of one call if it is not nil.
func (w *world) story(c *call) string {
	log := slices.Clone(w.log)
	if c != nil {
		log = append(log, c.log...)
		for _, r := range c.requests {
			log = append(log, entry{w.momentOf(r.Time), "    %s is asked: index %d, wait %v, stale %t", []any{r.Server, r.MinQueryIndex, r.Wait, r.AllowStale}})
		}
	}
	slices.SortStableFunc(log, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	text := fmt.Appendf(nil, "%v\n", w.schedule)
	for _, e := range log {
		text = fmt.Appendf(text, "%12.6f  %s\n", e.at.Seconds(), fmt.Sprintf(e.format, e.args...))
	}
	return string(text)
}
