package watch_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/watch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	request struct{ query.Options }
	reply   struct {
		query.Meta
		Value string
	}
	updates = iter.Seq2[client.Update[reply], error]
)

var get = rpc.Query[request, reply]("Value.Get")

func watchOn(c *client.Client) func(context.Context, request, ...client.WatchOption) updates {
	return func(ctx context.Context, req request, opts ...client.WatchOption) updates {
		return client.Watch(ctx, c, get, req, opts...)
	}
}

// world is three servers that hold one value, at first "a".
type world struct {
	*clustertest.Cluster
	value *clustertest.Table[string]
}

func inWorld(t *testing.T, test func(*testing.T, world)) {
	t.Helper()
	wiretest.Bubble(t, func(t *testing.T) {
		cluster := clustertest.New(t, clustertest.Config{})
		w := world{cluster, clustertest.NewTable(cluster, "")}
		clustertest.HandleQuery(w.value, get, func(value string, _ *request) (*reply, error) { return &reply{Value: value}, nil })
		w.value.Set("a")
		test(t, w)
	})
}

func (w world) share(t *testing.T) *watch.Shared[reply] {
	defer synctest.Wait()
	return watch.Share(t.Context(), watchOn(w.Client()), request{})
}

// script is a shared watch whose source yields what a test tells it to, and ignores its options.
type script[Reply any] struct {
	*watch.Shared[Reply]
	steps chan func() (client.Update[Reply], error)
	end   context.CancelFunc
}

func newScript[Reply any](t *testing.T) script[Reply] {
	s := script[Reply]{steps: make(chan func() (client.Update[Reply], error))}
	var ctx context.Context
	ctx, s.end = context.WithCancel(t.Context())
	s.Shared = watch.Share(ctx, s.source, request{})
	return s
}

func (s script[Reply]) source(ctx context.Context, _ request, _ ...client.WatchOption) iter.Seq2[client.Update[Reply], error] {
	return func(yield func(client.Update[Reply], error) bool) {
		for {
			select {
			case step, open := <-s.steps:
				if !open || !yield(step()) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s script[Reply]) yield(update client.Update[Reply], err error) {
	s.steps <- func() (client.Update[Reply], error) { return update, err }
	synctest.Wait()
}

func (s script[Reply]) set(r Reply)    { s.yield(client.Update[Reply]{Reply: &r}, nil) }
func (s script[Reply]) reset(r Reply)  { s.yield(client.Update[Reply]{Reply: &r, Reset: true}, nil) }
func (s script[Reply]) fail(err error) { s.yield(client.Update[Reply]{}, err) }

var errDown = errors.New("down")

func lineOf(value string, reset bool, err error) string {
	switch {
	case errors.Is(err, watch.ErrEnded):
		return "ENDED"
	case err != nil:
		return "ERROR"
	case reset:
		return "RESET " + value
	}
	return value
}

func lines[Reply any](seq iter.Seq2[client.Update[Reply], error]) iter.Seq[string] {
	return func(yield func(string) bool) {
		for update, err := range seq {
			var value string
			switch r := any(update.Reply).(type) {
			case *reply:
				if err == nil {
					value = r.Value
				}
			default:
				if err == nil {
					value = fmt.Sprint(*update.Reply)
				}
			}
			if !yield(lineOf(value, update.Reset, err)) {
				return
			}
		}
	}
}

// pull is a consumer that stays in the body of its loop between calls.
func pull(t *testing.T, seq iter.Seq[string]) func() string {
	next, stop := iter.Pull(seq)
	t.Cleanup(stop)
	return func() string {
		if line, ok := next(); ok {
			return line
		}
		return "OVER"
	}
}

// record is a consumer that keeps up. Its function lets time pass, and returns what is new.
func record(seq iter.Seq[string]) func(time.Duration) []string {
	var mu sync.Mutex
	var got []string
	add := func(line string) bool {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, line)
		return true
	}
	go func() {
		seq(add)
		add("OVER")
	}()
	synctest.Wait()
	return func(d time.Duration) (fresh []string) {
		time.Sleep(d)
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		fresh, got = got, nil
		return fresh
	}
}
