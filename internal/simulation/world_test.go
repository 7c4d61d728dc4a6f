package simulation

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/punctual/punctual/clustertest"
)

// world runs one schedule, and records its history.
type world struct {
	t       *testing.T
	cluster *clustertest.Cluster
	table   *clustertest.Table[int]
	client  caller
	backup  clustertest.Snapshot

	mu sync.Mutex
	*history
}

func (w *world) now() moment { return time.Since(w.began) }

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
func run(t *testing.T, s schedule) *history {
	w := &world{t: t, history: &history{schedule: s, began: time.Now(), indexes: []uint64{1}, versions: []version{{index: 1}}}}
	var test clustertest.TB = t
	if s.over == overHTTP {
		test = withHTTP{t, w}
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
		for _, r := range w.cluster.Requests(c.method) {
			c.requests = append(c.requests, request{r.Server, r.Time.Sub(w.began), r.MinQueryIndex, r.Wait, r.AllowStale})
		}
		w.markFalseAlarms(c)
	}
	w.markRecoveries()
	w.crowdRequests = len(w.cluster.Requests(crowdMethod))
	return w.history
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
			step{f.end(), func() { w.relent(f.kind, victims) }})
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
			w.markRecoveries()
			running := slices.ContainsFunc(w.calls, func(c *call) bool { return c.kind != watch && c.end == never })
			busy = running && w.now() < limit || w.now() < w.settledFrom(w.current().since, anyLeader.and(noneGrey))+resetWithin
		})
	}
	if w.over == overHTTP {
		time.Sleep(idleFor + w.trips(1))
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
	w.versions = append(w.versions, v)
}
