package client_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// yielded is one thing that a watch yielded, and when.
type yielded struct {
	at     time.Duration
	index  uint64
	values int
	reset  bool
	err    error
}

// watching runs a watch until the test ends. Its function returns what was yielded since it was last called.
func watching(t *testing.T, c *client.Client, req getRequest, opts ...client.WatchOption) func() []yielded {
	var mu sync.Mutex
	var all []yielded
	start := time.Now()
	var consumer sync.WaitGroup
	t.Cleanup(consumer.Wait)
	consumer.Go(func() {
		for u, err := range client.Watch(t.Context(), c, get, req, opts...) {
			y := yielded{at: time.Since(start), reset: u.Reset, err: err}
			if err == nil {
				y.index, y.values = u.Reply.Index, len(u.Reply.Values)
			}
			mu.Lock()
			all = append(all, y)
			mu.Unlock()
		}
	})
	return func() (since []yielded) {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		since, all = all, nil
		return since
	}
}

func eitherWay(t *testing.T, test func(*testing.T, *world, getRequest)) {
	for name, req := range map[string]getRequest{"consistent": {}, "stale": stale(getRequest{})} {
		t.Run(name, func(t *testing.T) { inWorld(t, func(t *testing.T, w *world) { test(t, w, req) }) })
	}
}

func TestWatchOfAnEmptyTableParksAndSeesTheFirstWrite(t *testing.T) {
	inWorldOf(t, clustertest.Config{}, func(t *testing.T, w *world) {
		next := watching(t, w.client(), getRequest{})
		assert.Equal(t, []yielded{{index: 1}}, next())

		time.Sleep(time.Minute)
		assert.Len(t, w.polls(), 1)
		w.add("first")
		assert.Equal(t, []yielded{{at: time.Minute, index: 2, values: 1}}, next())

		time.Sleep(time.Minute)
		w.values.Set(nil)
		assert.Equal(t, []yielded{{at: 2 * time.Minute, index: 3}}, next(), "a deletion is an update too")
	})
}

func TestWatchYieldsTheCurrentStateFirstWhateverIndexItIsGiven(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		assert.Equal(t, []yielded{{index: 2, values: 1}}, watching(t, w.client(), w.pollFor(0))())

		future := getRequest{Options: query.Options{MinQueryIndex: 1 << 40}}
		next := watching(t, w.client(), future)
		assert.Equal(t, []yielded{{index: 2, values: 1, reset: true}}, next())
		w.add("second")
		assert.Equal(t, []yielded{{index: 3, values: 2}}, next())
	})
}

func TestAnIdleWatchAsksOnceAWaitAndSaysWhenItWasConfirmed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var confirmed atomic.Int32
		c := w.client(func(c *client.Config) { c.Rebalance = 24 * time.Hour })
		next := watching(t, c, getRequest{}, client.MinInterval(time.Hour), client.OnConfirm(func(at time.Time) {
			assert.Equal(t, time.Now(), at)
			confirmed.Add(1)
		}))

		time.Sleep(54 * time.Minute)
		assert.Len(t, next(), 1)
		assert.EqualValues(t, 11, confirmed.Load())
		assert.LessOrEqual(t, len(w.Requests(get)), 12+54, "at most one repeat a minute")
		require.Len(t, w.polls(), 11)
		for _, r := range w.polls() {
			assert.Equal(t, 5*time.Minute, r.Wait)
		}
		w.add("second")
		assert.Len(t, next(), 1, "a lone change is never delayed")
	})
}

func TestWatchPacesItselfOnDataThatNeverRests(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		next := watching(t, w.client(), getRequest{}, client.MinInterval(200*time.Millisecond))
		for range 10_000 {
			time.Sleep(200 * time.Microsecond)
			w.values.Set([]string{"v"})
		}
		time.Sleep(200 * time.Millisecond)

		updates := next()
		assert.InDelta(t, 13, len(updates), 1)
		assert.Less(t, updates[2].at, time.Millisecond, "the burst")
		assert.Equal(t, w.Index(), updates[len(updates)-1].index)
		assert.LessOrEqual(t, len(w.Requests(get)), len(updates)+1)
	})
}

func TestWatchDoesNotSpinOnAServerThatAnswersAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var asked atomic.Int32
		eager := rpc.Query[getRequest, getReply]("Log.Eager")
		clustertest.Handle(w.Cluster, eager, func(context.Context, *getRequest) (*getReply, error) {
			asked.Add(1)
			return &getReply{}, nil // index 0
		})
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
		defer cancel()

		updates := 0
		for _, err := range client.Watch(ctx, w.client(), eager, getRequest{}) {
			require.NoError(t, err)
			updates++
		}
		assert.Equal(t, 1, updates)
		assert.Less(t, asked.Load(), int32(2*20*60))
	})
}

func TestASlowConsumerGetsTheLatestState(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var sizes []int
		for u, err := range client.Watch(t.Context(), w.client(), get, getRequest{}) {
			require.NoError(t, err)
			if sizes = append(sizes, len(u.Reply.Values)); len(sizes) == 2 {
				break
			}
			u.Reply.Index = 1 << 50 // the reply is the consumer's
			for range 60 {
				time.Sleep(time.Second)
				w.add("more")
			}
		}
		assert.Equal(t, []int{1, 61}, sizes)
		assert.Len(t, w.Requests(get), 2)
		assert.Zero(t, w.Stats().Parked, "leaving the loop leaves nothing behind")
	})
}

func TestAnOutageShorterThanGraceIsInvisible(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world, req getRequest) {
		next := watching(t, w.client(), req)
		require.Len(t, next(), 1)
		for range 20 {
			time.Sleep(time.Minute)
			w.Kill()
			time.Sleep(grace - time.Millisecond)
			w.Restart()
			w.Elect()
		}
		time.Sleep(time.Minute)
		assert.Empty(t, next())
	})
}

func TestALongOutageYieldsErrorsCalmlyAndHealsUnaided(t *testing.T) {
	outages := map[string]func(*world, string){
		"all servers die": func(w *world, _ string) { w.Kill() },
		"quorum is lost": func(w *world, inUse string) {
			w.Kill(slices.DeleteFunc(w.Addrs(), func(addr string) bool { return addr == inUse })...)
		},
	}
	for name, begin := range outages {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, func(t *testing.T, w *world, req getRequest) {
				next := watching(t, w.clientOn(w.Leader()), req)
				require.Len(t, next(), 1)
				time.Sleep(time.Minute)
				begin(w, w.Leader())
				time.Sleep(2 * time.Minute)

				errs := next()
				assert.InDelta(t, 7, len(errs), 1)
				assertBetween(t, time.Minute+grace, time.Minute+grace+3*time.Second, errs[0].at)
				for _, y := range errs {
					assert.ErrorIs(t, y.err, rpc.ErrUnavailable)
				}

				w.Restart()
				time.Sleep(10 * time.Second)
				after := slices.DeleteFunc(next(), func(y yielded) bool { return y.err != nil })
				require.Len(t, after, 1, "the first answer is yielded although nothing changed")
				assert.Equal(t, yielded{at: after[0].at, index: 2, values: 1}, after[0])
			})
		})
	}
}

func TestAnIncurableErrorIsYieldedAtACalmPace(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.FailNext(get, 3, "Permission denied")
		next := watching(t, w.client(), getRequest{})
		time.Sleep(time.Minute)

		got := next()
		require.Len(t, got, 4)
		for i, y := range got[:3] {
			assert.ErrorIs(t, y.err, rpc.ErrPermissionDenied)
			assert.Equal(t, time.Duration(i)*grace, y.at)
		}
		assert.Equal(t, yielded{at: 3 * grace, index: 2, values: 1}, got[3])
	})
}

func TestAServerSlowerThanGraceCanStillBeWatched(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var index atomic.Uint64
		slow := rpc.Query[getRequest, getReply]("Log.Slow")
		clustertest.Handle(w.Cluster, slow, func(context.Context, *getRequest) (*getReply, error) {
			time.Sleep(2 * shortGrace)
			return &getReply{Meta: query.Meta{Index: 1 + index.Add(1)}}, nil
		})
		time.AfterFunc(2*shortGrace+time.Second, func() { w.Disconnect() })
		var errs []error
		for _, err := range client.Watch(t.Context(), w.client(withShortGrace), slow, getRequest{}) {
			if errs = append(errs, err); len(errs) == 3 {
				break
			}
		}
		assert.NoError(t, errs[0])
		assert.NoError(t, errs[2])
	})
}

func TestHowAWatchEnds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		errorsOf := func(ctx context.Context, c *client.Client, opts ...client.WatchOption) (errs []error) {
			for _, err := range client.Watch(ctx, c, get, getRequest{}, opts...) {
				errs = append(errs, err)
			}
			return errs
		}
		c := w.client()

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.Equal(t, []error{nil}, errorsOf(ctx, c))

		errs := errorsOf(t.Context(), c, client.MinInterval(-1))
		require.Len(t, errs, 1)
		assert.ErrorContains(t, errs[0], "MinInterval")

		time.AfterFunc(time.Minute, func() { c.Close() })
		errs = errorsOf(t.Context(), c)
		require.Len(t, errs, 2)
		assert.ErrorIs(t, errs[1], rpc.ErrClosed)
	})
}

func TestANewConnectionToAnIsolatedServerDoesNotEndAnOutage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		follower := w.Followers()[0]
		c := w.client(only(follower))
		var confirmed []time.Time
		confirm := client.OnConfirm(record(w, &confirmed))
		go func() {
			for range client.Watch(t.Context(), c, get, stale(getRequest{}), confirm) { //nolint:revive // only the option is of interest
			}
		}()
		time.Sleep(time.Second)
		w.Isolate(follower)

		for range 20 {
			time.Sleep(10 * time.Second)
			w.Disconnect(follower)
		}

		assert.Len(t, seen(w, &confirmed), 1)
	})
}
