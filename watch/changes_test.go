package watch_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/watch"
)

// diffsOf takes states such as "a1 b2", whose keys are the letters. "!" is an error, and "<" marks a Reset.
func diffsOf(states ...string) (got []string) {
	source := func(yield func(client.Update[string], error) bool) {
		for _, state := range states {
			state, reset := strings.CutPrefix(state, "<")
			if state == "!" {
				yield(client.Update[string]{}, errDown)
			} else {
				yield(client.Update[string]{Reply: &state, Reset: reset}, nil)
			}
		}
	}
	var reused []string
	items := func(state *string) []string {
		reused = append(reused[:0], strings.Fields(*state)...)
		return reused
	}
	for diff, err := range watch.Changes(source, items, func(item string) byte { return item[0] }) {
		got = append(got, lineOf(fmt.Sprintf("+%v ~%v -%v", diff.Added, diff.Changed, diff.Removed), diff.Reset, err))
	}
	return got
}

func TestChanges(t *testing.T) {
	const empty = "+[] ~[] -[]"
	for name, test := range map[string]struct{ states, want []string }{
		"in the states' order":      {[]string{"d1 c1 b1 a1", "f1 b2 e1 d2"}, []string{"+[d1 c1 b1 a1] ~[] -[]", "+[f1 e1] ~[b2 d2] -[c1 a1]"}},
		"an empty first state":      {[]string{"", ""}, []string{empty}},
		"another order":             {[]string{"a1 b1", "b1 a1"}, []string{"+[a1 b1] ~[] -[]"}},
		"an error removes nothing":  {[]string{"a1", "!", "a1"}, []string{"+[a1] ~[] -[]", "ERROR", empty}},
		"a Reset":                   {[]string{"a2", "<a2", "<a1", "a3"}, []string{"+[a2] ~[] -[]", "RESET " + empty, "RESET +[] ~[a1] -[]", "+[] ~[a3] -[]"}},
		"a key twice, with a Reset": {[]string{"a1", "<b1 b2", "b2"}, []string{"+[a1] ~[] -[]", "ERROR", "RESET +[b2] ~[] -[a1]"}},
	} {
		assert.Equal(t, test.want, diffsOf(test.states...), name)
	}
}

func TestChangesRefusesANilArgument(t *testing.T) {
	errs := 0
	for _, err := range watch.Changes[string, string, string](nil, nil, nil) {
		errs++
		assert.ErrorIs(t, err, rpc.ErrInvalid)
	}
	assert.Equal(t, 1, errs)
}

type (
	// item is used by pointer, and holds a map, so that == cannot compare it.
	item struct {
		Name   string
		Labels map[string]int
	}
	listReply struct {
		query.Meta
		Items []*item
	}
)

var list = rpc.Query[request, listReply]("Item.List")

// replica is built from diffs alone.
type replica struct {
	mu             sync.Mutex
	items          map[string]int
	failing        bool
	errors, resets int
}

func (r *replica) apply(t *testing.T, diff watch.Diff[*item], err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failing = err != nil; r.failing {
		r.errors++
	}
	if diff.Reset {
		r.resets++
	}
	for _, it := range diff.Added {
		assert.NotContains(t, r.items, it.Name)
		r.items[it.Name] = it.Labels["version"]
	}
	for _, it := range diff.Changed {
		assert.Contains(t, r.items, it.Name)
		assert.NotEqual(t, r.items[it.Name], it.Labels["version"])
		r.items[it.Name] = it.Labels["version"]
	}
	for _, it := range diff.Removed {
		assert.Contains(t, r.items, it.Name)
		assert.Equal(t, r.items[it.Name], it.Labels["version"])
		delete(r.items, it.Name)
	}
}

func TestApplyingTheDiffsGivesTheLatestStateUnderRandomFaults(t *testing.T) {
	var errs, resets int
	for seed := range uint64(12) {
		wiretest.Bubble(t, func(t *testing.T) {
			for _, r := range replicateUnderFaults(t, seed) {
				errs, resets = errs+r.errors, resets+r.resets
			}
		})
	}
	assert.NotZero(t, errs, "the faults caused errors")
	assert.NotZero(t, resets, "and Resets")
}

func replicateUnderFaults(t *testing.T, seed uint64) (replicas []*replica) {
	random := rand.New(rand.NewPCG(seed, 0))
	cluster := clustertest.New(t, clustertest.Config{})
	table := clustertest.NewTable(cluster, map[string]int{})
	clustertest.HandleQuery(table, list, func(versions map[string]int, _ *request) (*listReply, error) {
		var r listReply
		for _, name := range slices.Sorted(maps.Keys(versions)) {
			r.Items = append(r.Items, &item{name, map[string]int{"version": versions[name], "other": 1}})
		}
		return &r, nil
	})
	c := cluster.Client()
	source := func(ctx context.Context, req request, opts ...client.WatchOption) iter.Seq2[client.Update[listReply], error] {
		return client.Watch(ctx, c, list, req, opts...)
	}
	ctx, stop := context.WithCancel(t.Context())
	var consumers sync.WaitGroup
	defer consumers.Wait()
	defer stop()
	req := request{query.Options{MaxQueryTime: 20 * time.Second}}
	shared := watch.Share(ctx, source, req)
	consume := func(updates iter.Seq2[client.Update[listReply], error], pause time.Duration) {
		r := &replica{items: map[string]int{}}
		replicas = append(replicas, r)
		consumers.Go(func() {
			for diff, err := range watch.Changes(updates, func(r *listReply) []*item { return r.Items }, func(it *item) string { return it.Name }) {
				r.apply(t, diff, err)
				time.Sleep(pause)
			}
		})
	}
	consume(source(ctx, req), 0)
	consume(shared.Updates(ctx), 0)
	consume(shared.Updates(ctx), 7*time.Second)
	consume(shared.Updates(ctx, watch.Quiet(time.Second, 3*time.Second)), 0)

	backup := cluster.Snapshot()
	for step := 1; step <= 60; step++ {
		switch random.IntN(14) {
		case 0:
			backup = cluster.Snapshot()
		case 1:
			cluster.Rebuild(backup)
		case 2:
			cluster.Kill()
			time.Sleep(time.Duration(random.IntN(15)) * time.Second)
			cluster.Restart()
		case 3:
			cluster.FailNext(list, 2, "Permission denied")
		default:
			versions, name := maps.Clone(table.Get()), fmt.Sprint("item-", random.IntN(6))
			if versions[name] = random.IntN(4); versions[name] == 0 {
				delete(versions, name)
			}
			table.Set(versions)
		}
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		if step%20 != 0 {
			continue
		}
		time.Sleep(3 * time.Minute)
		for i, r := range replicas {
			r.mu.Lock()
			items, failing := maps.Clone(r.items), r.failing
			r.mu.Unlock()
			require.Equal(t, table.Get(), items, "seed %d, step %d, consumer %d", seed, step, i)
			require.False(t, failing, "seed %d, step %d, consumer %d", seed, step, i)
		}
	}
	return replicas
}
