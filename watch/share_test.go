package watch_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/watch"
)

func TestConsumersShareOnePollAndAStuckOneHoldsUpNobody(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		shared := w.share(t)
		stuck := pull(t, lines(shared.Updates(t.Context())))
		require.Equal(t, "a", stuck())
		var consumers []func(time.Duration) []string
		for range 100 {
			consumers = append(consumers, record(lines(shared.Updates(t.Context()))))
		}

		for _, value := range []string{"b", "c"} {
			w.value.Set(value)
			time.Sleep(time.Second)
		}

		for _, got := range consumers {
			assert.Equal(t, []string{"a", "b", "c"}, got(0))
		}
		assert.Equal(t, "c", stuck(), "nothing was queued")
		assert.Len(t, w.Requests(get), 4, "one read and three polls")
	})
}

func TestIdenticalContentsMoveTheIndexAndWakeNobody(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		shared := w.share(t)
		got := record(lines(shared.Updates(t.Context())))

		index := w.value.Set("a")

		assert.Equal(t, []string{"a"}, got(time.Hour))
		assert.Equal(t, index, shared.Status().Index)
		r, err := shared.Get(t.Context())
		require.NoError(t, err)
		assert.Equal(t, index, r.Index)
	})
}

func TestAMetaBehindAPointerIsNotWrittenTo(t *testing.T) {
	type indirect struct{ *query.Meta }
	synctest.Test(t, func(t *testing.T) {
		s := newScript[indirect](t)
		first := &query.Meta{Index: 7}
		s.set(indirect{})
		s.set(indirect{first})
		s.set(indirect{&query.Meta{Index: 8}})

		assert.EqualValues(t, 7, first.Index)
		assert.EqualValues(t, 8, s.Status().Index)
	})
}

func TestAResetReachesAConsumerThatSkippedIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		backup := w.Snapshot()
		w.SkipTo(100)
		w.value.Set("b")
		shared := w.share(t)
		resumed := watch.Share(t.Context(), watchOn(w.Client()), request{query.Options{MinQueryIndex: w.Index() - 1}})
		slow := pull(t, lines(shared.Updates(t.Context())))
		require.Equal(t, "b", slow())

		w.Rebuild(backup)
		time.Sleep(time.Minute)
		w.value.Set("c")
		time.Sleep(time.Second)

		assert.Equal(t, "RESET c", slow())
		assert.Equal(t, "c", pull(t, lines(shared.Updates(t.Context())))(), "a newcomer has no index to compare with")
		assert.Equal(t, "RESET c", pull(t, lines(resumed.Updates(t.Context())))(), "except the request's")
		w.value.Set("d")
		assert.Equal(t, "d", slow())
	})
}

func TestAResetWakesConsumersEvenIfTheContentsAreTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript[string](t)
		got := record(lines(s.Updates(t.Context())))
		s.set("a")
		s.set("a")
		s.reset("a")
		assert.Equal(t, []string{"a", "RESET a"}, got(0))
	})
}

func TestWhatConsumersSeeOfAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript[string](t)
		s.set("a")
		quick := record(lines(s.Updates(t.Context())))
		slow, slower := pull(t, lines(s.Updates(t.Context()))), pull(t, lines(s.Updates(t.Context())))
		require.Equal(t, []string{"a", "a"}, []string{slow(), slower()})

		s.set("b")
		s.fail(errDown)
		s.fail(errDown)
		assert.Equal(t, []string{"b", "ERROR"}, []string{slow(), slow()}, "the error does not hide the state before it")
		assert.Equal(t, []string{"b", "ERROR"}, record(lines(s.Updates(t.Context())))(0), "a newcomer")
		value, err := s.Get(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "b", *value)
		assert.ErrorIs(t, s.Status().Err, errDown)

		s.set("b")
		assert.NoError(t, s.Status().Err)
		assert.Equal(t, []string{"a", "b", "ERROR", "ERROR", "b"}, quick(0))
		assert.Equal(t, "b", slow(), "it learns that the error is over")
		assert.Equal(t, "b", slower())
		time.AfterFunc(time.Hour, func() { s.set("c") })
		assert.Equal(t, "c", slower(), "an error that is over is not yielded")
	})
}

func TestGetWaitsThroughAnOutageForTheFirstState(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		w.Kill()
		shared := w.share(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		_, err := shared.Get(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, rpc.ErrUnavailable)
		assert.Zero(t, shared.Status().FreshAt)

		time.AfterFunc(time.Minute, func() { w.Restart() })
		r, err := shared.Get(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "a", r.Value)
	})
}

func TestGetDoesNotWaitOutADenial(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		w.FailCalls("Permission denied")
		shared := w.share(t)

		_, err := shared.Get(t.Context())
		assert.ErrorIs(t, err, rpc.ErrPermissionDenied)

		w.Heal()
		time.Sleep(time.Minute)
		_, err = shared.Get(t.Context())
		assert.NoError(t, err, "the watch went on")
	})
}

func assertEnded[Reply any](t *testing.T, shared *watch.Shared[Reply], reason string) {
	t.Helper()
	r, err := shared.Get(t.Context())
	assert.Nil(t, r)
	assert.ErrorIs(t, err, watch.ErrEnded)
	assert.ErrorContains(t, err, reason)
	assert.Equal(t, err, shared.Status().Err)
	assert.Equal(t, []string{"ENDED"}, slices.Collect(lines(shared.Updates(t.Context()))))
}

func TestASharedWatchEndsWithItsContext(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		ctx, cancel := context.WithCancelCause(t.Context())
		shared := watch.Share(ctx, watchOn(w.Client()), request{})
		watch.Share(ctx, watchOn(w.Client()), request{}) // one that is never used
		inside, outside := record(lines(shared.Updates(ctx))), record(lines(shared.Updates(t.Context())))
		require.Equal(t, 2, w.Stats().Parked)

		cancel(errDown)

		assertEnded(t, shared, "context canceled: down")
		assert.Equal(t, []string{"a", "OVER"}, inside(time.Second))
		assert.Equal(t, []string{"a", "ENDED", "OVER"}, outside(0))
		assert.Zero(t, w.Stats().Parked)
	})
}

func TestASharedWatchEndsWithItsClient(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		c := w.Client()
		shared := watch.Share(t.Context(), watchOn(c), request{})
		got := record(lines(shared.Updates(t.Context())))

		require.NoError(t, c.Close())

		assert.Equal(t, []string{"a", "ENDED", "OVER"}, got(0))
		assertEnded(t, shared, "closed")
		assert.ErrorIs(t, shared.Status().Err, rpc.ErrClosed)
	})
}

func TestASharedWatchEndsWithItsSource(t *testing.T) {
	type step = func() (client.Update[string], error)
	for name, test := range map[string]struct {
		last   step
		reason string
	}{
		"it returns": {nil, "its source returned"},
		"it panics":  {func() (client.Update[string], error) { panic("oops") }, "its source panicked: oops"},
		"it exits":   {func() (_ client.Update[string], _ error) { runtime.Goexit(); return }, "its source returned"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScript[string](t)
				s.set("a")
				slow := pull(t, lines(s.Updates(t.Context())))
				require.Equal(t, "a", slow())
				s.set("b")

				if test.last == nil {
					close(s.steps)
				} else {
					s.steps <- test.last
				}
				synctest.Wait()

				assert.Equal(t, []string{"b", "ENDED", "OVER"}, []string{slow(), slow(), slow()})
				assertEnded(t, s.Shared, test.reason)
			})
		})
	}
}

func TestConsumersDoNotWaitForASourceThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript[string](t)
		got := record(lines(s.Updates(t.Context())))
		s.steps <- func() (client.Update[string], error) { //nolint:unparam // the type of a step
			time.Sleep(time.Hour)
			return client.Update[string]{Reply: new("late")}, nil
		}

		s.end()

		assert.Equal(t, []string{"ENDED", "OVER"}, got(0))
		time.Sleep(2 * time.Hour)
		assertEnded(t, s.Shared, "context canceled")
	})
}

func TestBadArguments(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		var none context.Context
		source := watchOn(w.Client())
		assertEnded(t, watch.Share(none, source, request{}), "(ctx) is nil")
		assertEnded(t, watch.Share[request, reply](t.Context(), nil, request{}), "the source is nil")
		badOption := watch.Share(t.Context(), source, request{}, client.MinInterval(-1))
		synctest.Wait()
		assertEnded(t, badOption, "MinInterval is negative")

		shared := w.share(t)
		_, err := shared.Get(none)
		assert.ErrorIs(t, err, rpc.ErrInvalid)
		for want, errs := range map[string]func(func(error) bool){
			"(ctx) is nil":        watch.Any(none, []watch.Watch{shared}),
			"no watches":          watch.Any(t.Context(), nil),
			"watch 2 of 2 is nil": watch.Any(t.Context(), []watch.Watch{shared, (*watch.Shared[int])(nil)}),
			"got 1m0s and 1s":     watch.Any(t.Context(), []watch.Watch{shared}, nil, watch.Quiet(time.Minute, time.Second)),
		} {
			err := errors.Join(slices.Collect(errs)...)
			assert.ErrorIs(t, err, rpc.ErrInvalid)
			assert.ErrorContains(t, err, want)
		}

		s := newScript[string](t)
		s.yield(client.Update[string]{}, nil)
		_, err = s.Get(t.Context())
		assert.ErrorContains(t, err, "neither a reply nor an error")
	})
}

// A wakeup that is lost leaves a consumer waiting, which synctest reports as a deadlock.
func TestConsumersThatComeAndGoAllReachTheLastState(t *testing.T) {
	const last = 2000
	synctest.Test(t, func(t *testing.T) {
		s := newScript[int](t)
		var consumers sync.WaitGroup
		for i := 1; i <= last; i++ {
			if i%50 == 1 {
				consumers.Go(func() {
					before, err := s.Get(t.Context())
					assert.NoError(t, err)
					seen := *before - 1
					for update, err := range s.Updates(t.Context()) {
						if !assert.NoError(t, err) || !assert.Greater(t, *update.Reply, seen, fmt.Sprint(s.Status())) {
							return
						}
						if seen = *update.Reply; seen == last {
							return
						}
					}
				})
			}
			s.steps <- func() (client.Update[int], error) { return client.Update[int]{Reply: &i}, nil } //nolint:unparam // the type of a step
		}
		consumers.Wait()
	})
}
