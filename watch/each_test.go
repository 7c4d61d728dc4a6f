package watch_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
	"github.com/punctual/punctual/watch"
)

// keyedScripts is an Each over scripts: one for the list of keys, separated by spaces, and one for each key that is running.
type keyedScripts struct {
	*watch.Shared[map[string]*string]
	names script[string]
	keys  sync.Map
}

func inEach(t *testing.T, test func(t *testing.T, e *keyedScripts, got func(time.Duration) []string)) {
	synctest.Test(t, func(t *testing.T) {
		e := &keyedScripts{names: newScript[string](t)}
		source := func(ctx context.Context, key string, _ ...client.WatchOption) iter.Seq2[client.Update[string], error] {
			s := script[string]{steps: make(chan func() (client.Update[string], error))}
			e.keys.Store(key, s)
			context.AfterFunc(ctx, func() { e.keys.Delete(key) })
			return s.source(ctx, request{})
		}
		e.Shared = watch.Each(t.Context(), e.names.Shared, func(list *string) []string { return strings.Fields(*list) }, source, func(key string) string { return key })
		test(t, e, record(func(yield func(string) bool) {
			for update, err := range e.Updates(t.Context()) {
				var pairs []string
				if err == nil {
					for _, key := range slices.Sorted(maps.Keys(*update.Reply)) {
						pairs = append(pairs, key+"="+*(*update.Reply)[key])
					}
				}
				if !yield(lineOf(strings.Join(pairs, " "), update.Reset, err)) {
					return
				}
			}
		}))
	})
}

func (e *keyedScripts) list(keys string) {
	e.names.set(keys)
	time.Sleep(time.Second)
}

func (e *keyedScripts) key(key string) script[string] {
	s, _ := e.keys.Load(key)
	return s.(script[string])
}

func TestEachFollowsKeysAsTheyComeAndGo(t *testing.T) {
	inEach(t, func(t *testing.T, e *keyedScripts, got func(time.Duration) []string) {
		e.list("a b a")
		e.key("a").set("1")
		assert.Empty(t, got(time.Minute), "b has not answered")
		e.key("b").set("2")
		assert.Equal(t, []string{"a=1 b=2"}, got(time.Second))
		first, err := e.Get(t.Context())
		require.NoError(t, err)

		e.list("b c")
		assert.Equal(t, []string{"b=2"}, got(0))
		_, running := e.keys.Load("a")
		assert.False(t, running)
		e.key("c").set("3")
		assert.Equal(t, []string{"b=2 c=3"}, got(10*time.Millisecond))
		e.key("b").reset("0")
		assert.Equal(t, []string{"RESET b=0 c=3"}, got(time.Second))
		e.list("")
		assert.Equal(t, []string{""}, got(0))
		assert.Equal(t, map[string]*string{"a": new("1"), "b": new("2")}, *first)

		e.names.end()
		assert.Equal(t, []string{"ENDED", "OVER"}, got(time.Second))
	})
}

func TestAKeyThatFailsKeepsItsValueAndShows(t *testing.T) {
	inEach(t, func(t *testing.T, e *keyedScripts, got func(time.Duration) []string) {
		ready := watch.ReadyHandler(time.Minute, e)
		e.list("a b")
		e.key("a").set("1")
		e.key("b").fail(errDown)
		assert.Equal(t, []string{"a=1", "ERROR"}, got(time.Second))
		code, body := check(ready)
		assert.Equal(t, http.StatusServiceUnavailable, code, "the state has never been whole")
		assert.Contains(t, body, "1 of 2 keys fail; b: down")
		_, err := e.Get(t.Context())
		require.ErrorIs(t, err, errDown, "or a map that lacks b would pass for the whole")
		for err := range watch.Any(t.Context(), []watch.Watch{e}) {
			require.ErrorIs(t, err, errDown, "nil would say that Get has a state")
			break
		}

		e.key("b").set("2")
		assert.Equal(t, []string{"a=1 b=2"}, got(time.Second))
		code, _ = check(ready)
		assert.Equal(t, http.StatusOK, code)

		e.key("b").fail(errDown)
		assert.Equal(t, []string{"ERROR"}, got(2*time.Minute))
		e.list("a b")
		e.key("a").set("5")
		assert.Equal(t, []string{"a=5 b=2", "ERROR"}, got(time.Second))
		require.ErrorIs(t, e.Status().Err, errDown)
		_, err = e.Get(t.Context())
		require.NoError(t, err, "the last good state")
		assert.Greater(t, time.Since(e.Status().FreshAt), 2*time.Minute)

		close(e.key("b").steps)
		assert.Equal(t, []string{"ERROR"}, got(time.Second), "one key's end is not that of all")
		e.list("a")
		assert.Equal(t, []string{"a=5"}, got(0))
		code, _ = check(ready)
		assert.Equal(t, http.StatusOK, code)
	})
}

func TestEachPassesOnTheFailureOfItsList(t *testing.T) {
	inEach(t, func(t *testing.T, e *keyedScripts, got func(time.Duration) []string) {
		e.names.fail(errDown)
		assert.Equal(t, []string{"ERROR"}, got(time.Second))
		_, err := e.Get(t.Context())
		require.ErrorIs(t, err, errDown)
		e.list("a")
		e.key("a").set("1")
		assert.Equal(t, []string{"a=1"}, got(time.Second))
		e.names.fail(errDown)
		assert.Equal(t, []string{"ERROR"}, got(time.Second))
	})
}

func TestABurstOfChangesMakesFewStates(t *testing.T) {
	inEach(t, func(t *testing.T, e *keyedScripts, got func(time.Duration) []string) {
		e.list("a")
		for i := range 200 {
			e.key("a").set(fmt.Sprint(i))
			time.Sleep(time.Millisecond)
		}
		states := got(time.Second)
		assert.LessOrEqual(t, len(states), 6)
		assert.Equal(t, "a=199", states[len(states)-1])
	})
}

func TestAChangeAmongFiveThousandKeysCostsLittle(t *testing.T) {
	type keyRequest struct {
		query.Options
		Key int
	}
	const keys, changes = 5000, 10
	method := rpc.Query[keyRequest, reply]("Key.Get")
	var topics *server.Topics[int]
	var versions sync.Map
	cluster := clustertest.New(t, clustertest.Config{Servers: 1, NewServer: func(context.Context) (*server.Server, error) {
		s, err := server.New(server.Config{})
		if err == nil {
			topics = server.HandleTopics(s, method, func(_ context.Context, req *keyRequest) (int, error) { return req.Key, nil },
				func(_ context.Context, key int) (*reply, error) {
					version, _ := versions.LoadOrStore(key, uint64(1))
					return &reply{query.Meta{Index: version.(uint64)}, fmt.Sprint(version)}, nil
				})
		}
		return s, err
	}})
	c := cluster.Client()
	names := watch.Share(t.Context(), numbers, keys)
	source := func(ctx context.Context, req keyRequest, opts ...client.WatchOption) updates {
		return client.Watch(ctx, c, method, req, opts...)
	}
	measure := func(work func()) (time.Duration, uint64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		work()
		took := time.Since(start)
		runtime.ReadMemStats(&after)
		return took, after.TotalAlloc - before.TotalAlloc
	}

	var next func() (client.Update[map[int]*reply], error, bool)
	firstTime, firstBytes := measure(func() {
		all := watch.Each(t.Context(), names, func(n *[]int) []int { return *n }, source, func(key int) keyRequest { return keyRequest{Key: key} })
		var stop func()
		next, stop = iter.Pull2(all.Updates(t.Context()))
		t.Cleanup(stop)
		update, err, _ := next()
		require.NoError(t, err)
		require.Len(t, *update.Reply, keys)
	})
	var times []time.Duration
	var bytes []uint64
	for key := range changes {
		time.Sleep(100 * time.Millisecond) // a lone change, and not a burst
		took, used := measure(func() {
			versions.Store(key, uint64(2))
			topics.Wake(key)
			update, err, _ := next()
			require.NoError(t, err)
			require.Equal(t, "2", (*update.Reply)[key].Value)
		})
		times, bytes = append(times, took), append(bytes, used)
	}
	slices.Sort(times)
	slices.Sort(bytes)
	t.Logf("the first state: %v and %d KiB; the median change: %v and %d KiB", firstTime, firstBytes>>10, times[changes/2], bytes[changes/2]>>10)
	assert.Less(t, bytes[changes/2], firstBytes/10)
}

// numbers is a source whose only state is the numbers below n.
func numbers(ctx context.Context, n int, _ ...client.WatchOption) iter.Seq2[client.Update[[]int], error] {
	return func(yield func(client.Update[[]int], error) bool) {
		list := make([]int, n)
		for i := range list {
			list[i] = i
		}
		if yield(client.Update[[]int]{Reply: &list}, nil) {
			<-ctx.Done()
		}
	}
}
