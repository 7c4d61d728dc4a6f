package nomad_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// transcript is what an iterator has yielded, a line for each value.
type transcript struct {
	mu    sync.Mutex
	lines []string
	done  chan struct{}
}

// transcribe ranges over seq, whose context must be the test's, in the background.
func transcribe[T any](t *testing.T, seq iter.Seq2[T, error], line func(T, error) string) *transcript {
	tr := &transcript{done: make(chan struct{})}
	go func() {
		defer close(tr.done)
		for value, err := range seq {
			tr.mu.Lock()
			tr.lines = append(tr.lines, line(value, err))
			tr.mu.Unlock()
		}
	}()
	t.Cleanup(func() { <-tr.done })
	return tr
}

// after returns the new lines once d has passed.
func (tr *transcript) after(d time.Duration) []string {
	time.Sleep(d)
	tr.mu.Lock()
	defer tr.mu.Unlock()
	lines := tr.lines
	tr.lines = nil
	return lines
}

type registry struct {
	*clustertest.Cluster
	*clustertest.Table[[]nomad.ServiceInstance]
	client *nomad.Client
	onRead atomic.Pointer[func()]
}

func startRegistry(t *testing.T) *registry {
	r := &registry{Cluster: clustertest.New(t, clustertest.Config{})}
	r.Table = clustertest.NewTable[[]nomad.ServiceInstance](r.Cluster, nil)
	clustertest.HandleQuery(r.Table, nomad.ServiceList, func(all []nomad.ServiceInstance, _ *nomad.ServiceListRequest) (*nomad.ServiceListReply, error) {
		tags := map[[2]string][]string{}
		for _, in := range all {
			key := [2]string{in.Namespace, in.ServiceName}
			tags[key] = append(tags[key], in.Tags...)
		}
		var reply nomad.ServiceListReply
		for key, tags := range tags { // in no order, as on a real server
			reply.Namespaces = append(reply.Namespaces, nomad.NamespaceServices{Namespace: key[0], Services: []nomad.ServiceStub{{ServiceName: key[1], Tags: tags}}})
		}
		return &reply, nil
	})
	clustertest.HandleQuery(r.Table, nomad.ServiceGet, func(all []nomad.ServiceInstance, req *nomad.ServiceRequest) (*nomad.ServiceReply, error) {
		if hook := r.onRead.Load(); hook != nil {
			(*hook)()
		}
		return &nomad.ServiceReply{Instances: slices.DeleteFunc(slices.Clone(all), func(in nomad.ServiceInstance) bool {
			return in.Namespace != req.Namespace || in.ServiceName != req.ServiceName
		})}, nil
	})
	r.client = connect(t, nomad.Config{Client: r.ClientConfig(), Namespace: nomad.AllNamespaces})
	return r
}

// holds replaces the registry with instances written as "namespace/name:port tag tag".
func (r *registry) holds(specs ...string) {
	r.Update(func(_ []nomad.ServiceInstance, index uint64) (all []nomad.ServiceInstance) {
		for _, spec := range specs {
			f := strings.Fields(strings.NewReplacer("/", " ", ":", " ").Replace(spec))
			in := nomad.ServiceInstance{ID: spec, Namespace: f[0], ServiceName: f[1], Tags: f[3:], ModifyIndex: index}
			_, _ = fmt.Sscan(f[2], &in.Port)
			all = append(all, in)
		}
		return all
	})
}

func (r *registry) watch(t *testing.T, selector nomad.ServiceSelector, opts ...client.WatchOption) *transcript {
	return transcribe(t, nomad.WatchServices(t.Context(), r.client, selector, opts...), func(snapshot nomad.ServiceSnapshot, err error) string {
		if err != nil {
			return "error"
		}
		var words []string
		for _, service := range snapshot.Services {
			word := service.Namespace + "/" + service.Name
			for _, in := range service.Instances {
				word += fmt.Sprint(":", in.Port)
				clear(in.Tags) // the snapshot is the consumer's to spoil
			}
			clear(service.Instances)
			words = append(words, word)
		}
		return strings.Join(words, " ")
	})
}

func TestOnlyChangesHidesNoChangeOfAnInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t)
		r.holds("a/web:1")
		got := r.watch(t, nomad.ServiceSelector{}, client.OnlyChanges())
		assert.Equal(t, []string{"a/web:1"}, got.after(time.Second))

		r.holds("a/web:2")
		assert.Equal(t, []string{"a/web:2"}, got.after(time.Second))
	})
}

func TestSnapshotsAreSortedAndComeOnlyWithADifference(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t)
		got := r.watch(t, nomad.ServiceSelector{Tags: []string{"x", "y"}})
		assert.Equal(t, []string{""}, got.after(time.Second), "an empty registry is a snapshot too")

		r.holds("b/api:1 x y", "a/web:10 x y", "a/web:9 y x z", "a/db:1 x y", "a/half:1 x", "a/half:2 y")
		assert.Equal(t, []string{"a/db:1 a/web:9:10 b/api:1"}, got.after(time.Second))

		r.holds("a/db:1 x y", "a/web:9 y x z", "a/web:10 x y", "a/web:11 x", "b/api:1 x y", "c/other:1")
		assert.Empty(t, got.after(time.Hour), "only order, indexes and other instances changed")

		r.holds("a/db:2 x y")
		assert.Equal(t, []string{"a/db:2"}, got.after(time.Second))
		r.holds()
		assert.Equal(t, []string{""}, got.after(time.Second))
	})
}

func TestManyServicesCostOnePollAndFewReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t)
		var specs []string
		for i := range 200 {
			specs = append(specs, fmt.Sprintf("a/s%03d:1", i))
		}
		r.holds(specs...)
		r.onRead.Store(new(func() { time.Sleep(100 * time.Millisecond) }))

		got := r.watch(t, nomad.ServiceSelector{})

		assert.Empty(t, got.after(50*time.Millisecond))
		assert.Len(t, r.Requests(nomad.ServiceGet), 8)
		assert.Equal(t, []string{strings.Join(specs, " ")}, got.after(time.Hour))
		assert.Len(t, r.Requests(nomad.ServiceGet), 200)
		assert.Equal(t, 1, r.Stats().Parked)
	})
}

func TestFailedReadGivesAnErrorAndNoPartOfASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t)
		r.holds("a/db:1", "a/web:1")
		r.FailNext(nomad.ServiceGet, 1, "Permission denied")

		got := r.watch(t, nomad.ServiceSelector{})
		assert.Equal(t, []string{"error", "a/db:1 a/web:1"}, got.after(2*time.Second), "with no further change to prompt it")

		r.FailNext(nomad.ServiceGet, 1_000_000, "Permission denied")
		r.holds("a/db:2")
		lines := got.after(time.Minute)
		assert.InDelta(t, 60, len(lines), 1, "a calm pace")
		assert.Equal(t, []string{"error"}, slices.Compact(lines))
	})
}

func TestSnapshotIsNoOlderThanItsListAfterAFailover(t *testing.T) {
	for behind := 1; behind <= 3; behind++ {
		t.Run(fmt.Sprint(behind, " writes behind"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := startRegistry(t)
				_, err := r.client.ServiceNames(t.Context(), nomad.ServiceListRequest{})
				require.NoError(t, err)
				first := r.Requests(nomad.ServiceList)[0].Server
				for port := range 3 {
					if port == 3-behind {
						r.Lag(slices.DeleteFunc(r.Addrs(), func(addr string) bool { return addr == first })...)
					}
					r.holds(fmt.Sprint("a/web:", port))
				}
				r.onRead.Store(new(sync.OnceFunc(func() { r.Partition(first) })))

				got := r.watch(t, nomad.ServiceSelector{AllowStale: true})

				assert.Equal(t, []string{"a/web:2"}, got.after(time.Minute))
			})
		})
	}
}

func TestSnapshotsOutlastAnOutageAndFollowARebuild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t)
		r.holds("a/old:1")
		backup := r.Snapshot()
		r.SkipTo(9000)
		r.holds("a/new:1")
		got := r.watch(t, nomad.ServiceSelector{})
		require.Equal(t, []string{"a/new:1"}, got.after(time.Second))

		r.Kill()
		assert.Equal(t, []string{"error"}, slices.Compact(got.after(time.Minute)))
		r.Restart()
		assert.NotContains(t, got.after(time.Minute), "a/new:1", "nothing differs")

		r.Rebuild(backup)
		assert.Equal(t, []string{"a/old:1"}, got.after(time.Minute))
	})
}

func TestWatchServicesEndsInTheMiddleOfASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRegistry(t)
		r.holds("a/db:1", "a/web:1")
		r.onRead.Store(new(func() { time.Sleep(time.Second) }))
		endsLikeAWatch(t, r.client, func(ctx context.Context) iter.Seq2[nomad.ServiceSnapshot, error] {
			return nomad.WatchServices(ctx, r.client, nomad.ServiceSelector{})
		})
	})
}

// endsLikeAWatch checks that an iterator with nothing to yield ends at once: silently
// with its context, and with one error when c is closed.
func endsLikeAWatch[T any](t *testing.T, c *nomad.Client, seq func(context.Context) iter.Seq2[T, error]) {
	const patience = 100 * time.Millisecond
	errorsOf := func(ctx context.Context) (errs []error) {
		start := time.Now()
		for _, err := range seq(ctx) {
			errs = append(errs, err)
		}
		assert.Equal(t, patience, time.Since(start))
		return errs
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	assert.Empty(t, errorsOf(ctx))

	time.AfterFunc(patience, func() { _ = c.Close() })
	errs := errorsOf(t.Context())
	require.Len(t, errs, 1)
	assert.ErrorIs(t, errs[0], rpc.ErrClosed)
}
