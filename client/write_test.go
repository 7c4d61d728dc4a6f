package client_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

func TestAWriteIsRepeatedOnlyWithProof(t *testing.T) {
	fail := func(calls int, text string) func(*world) { return func(w *world) { w.FailNext(put, calls, text) } }
	cases := map[string]struct {
		inject  func(*world)
		outcome rpc.Outcome
		class   error
		sent    int
		applied bool
	}{
		"all is well":             {func(*world) {}, rpc.Applied, nil, 1, true},
		"refused: no leader":      {fail(2, "rpc error: No cluster leader"), rpc.Applied, nil, 3, true},
		"refused: cannot forward": {fail(2, "rpc error: failed to get conn: refused"), rpc.Applied, nil, 3, true},
		"refused: denied":         {fail(2, "Permission denied"), rpc.NotApplied, rpc.ErrPermissionDenied, 1, false},
		"no server":               {func(w *world) { w.Kill() }, rpc.NotApplied, rpc.ErrUnavailable, 0, false},
		"the reply is lost":       {func(w *world) { w.LoseReply() }, rpc.Unknown, rpc.ErrUnavailable, 1, true},
		"the forwarder's EOF":     {fail(2, "rpc error: EOF"), rpc.Unknown, rpc.ErrUnavailable, 1, false},
		"leadership is lost": {
			func(w *world) { w.FailAfterCommit("leadership lost while committing log") }, rpc.Unknown, rpc.ErrNoLeader, 1, true,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c.inject(w)

				_, err := client.Call(t.Context(), w.client(), put, putRequest{Value: "new"})

				assert.Equal(t, c.outcome, rpc.OutcomeOf(err))
				assert.ErrorIs(t, err, c.class)
				assert.Len(t, w.Requests(put), c.sent)
				want := []string{"first"}
				if c.applied {
					want = append(want, "new")
				}
				assert.Equal(t, want, w.values.Get())
			})
		})
	}
}

func TestACancelledWriteIsUnknownOnlyOnceItWasSent(t *testing.T) {
	for connected, want := range map[bool]rpc.Outcome{true: rpc.Unknown, false: rpc.NotApplied} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client()
			if connected {
				c = w.clientOn(w.Leader())
			}
			w.Freeze()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()

			_, err := client.Call(ctx, c, put, putRequest{})

			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, want, rpc.OutcomeOf(err))
		})
	}
}

func TestASilentConnectionIsPingedBeforeAWrite(t *testing.T) {
	for silence, want := range map[time.Duration]rpc.Outcome{10 * time.Second: rpc.Applied, time.Second: rpc.Unknown} {
		inWorld(t, func(t *testing.T, w *world) {
			dead := w.Followers()[0]
			c := w.clientOn(dead)
			time.Sleep(silence)
			w.Partition(dead)

			_, err := client.Call(t.Context(), c, put, putRequest{})

			assert.Equal(t, want, rpc.OutcomeOf(err), "after %v of silence", silence)
		})
	}
}

func TestAnAbandonedWriteKeepsItsConnectionWatched(t *testing.T) {
	// Healed within KeepAlive the write lands, which shows that it was on its way.
	for partition, lands := range map[time.Duration]bool{20 * time.Second: false, 2 * time.Second: true} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.clientOn(w.Leader())
			w.Partition()
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			_, err := client.Call(ctx, c, put, putRequest{Value: "late"})
			require.Equal(t, rpc.Unknown, rpc.OutcomeOf(err))

			time.Sleep(partition)
			w.Heal()
			time.Sleep(time.Minute)
			assert.Equal(t, lands, len(w.values.Get()) == 2, "after %v", partition)
		})
	}
}

func TestAWriteInFlightFinishesBeforeItsConnectionIsLeft(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old, next := w.Followers()[0], w.Followers()[1]
		c := w.clientOn(old)
		req := w.pollFor(time.Minute)
		poll := background(t.Context(), c, get, req)
		w.Freeze(old)
		write := background(t.Context(), c, put, putRequest{})
		time.Sleep(time.Second)

		require.NoError(t, c.SetServers([]string{next}))
		synctest.Wait()
		assert.Equal(t, 1, w.Stats(next).Parked, "the poll has moved")
		w.Heal()

		assert.NoError(t, write().err)
		assert.NoError(t, poll().err)
		synctest.Wait()
		assert.Zero(t, w.Stats(old).Open)
		assert.Empty(t, seen(w, &w.retired))
		assert.Len(t, seen(w, &w.moves), 1)
	})
}
