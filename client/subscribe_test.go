package client_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type countRequest struct {
	query.NoWait
	From int
}

type countFrame struct {
	N       int
	Failure string
}

var count = rpc.Stream[countRequest, countFrame]("Log.Count")

// counting subscribes to a count that rises once a second, and resumes where it was.
func counting(w *world) client.Subscription[countRequest, countFrame] {
	clustertest.HandleStream(w.Cluster, count, func(ctx context.Context, req *countRequest, send func(*countFrame) error) error {
		for n := req.From; ; n++ {
			if err := send(&countFrame{N: n}); err != nil {
				return err
			}
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	next := 0
	return client.Subscription[countRequest, countFrame]{
		Request: func() countRequest { return countRequest{From: next} },
		Failure: func(f *countFrame) string { next = f.N + 1; return f.Failure },
	}
}

func TestASubscriptionResumesAfterFaultsButNotForBalance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.AfterFunc(10500*time.Millisecond, func() { w.Disconnect() })
		time.AfterFunc(time.Minute, func() { w.Kill() })
		time.AfterFunc(time.Minute+grace+3*time.Second, func() { w.Restart(); w.Elect() })

		want, openings, errs := 0, 0, 0
		for m, err := range client.Subscribe(t.Context(), w.client(), count, counting(w)) {
			if err != nil {
				assert.ErrorIs(t, err, rpc.ErrUnavailable)
				errs++
				continue
			}
			require.Equal(t, want, m.Frame.N)
			if m.First {
				openings++
			}
			if want++; want == 3600 {
				break
			}
		}
		assert.Equal(t, 3, openings)
		assert.Equal(t, 1, errs)
	})
}

func TestASubscriptionsDenialStandsOnlyIfTheLeaderAgrees(t *testing.T) {
	for _, leaderSays := range []error{nil, rpc.ErrPermissionDenied} {
		inWorld(t, func(t *testing.T, w *world) {
			fresh := w.Followers()[0]
			c := w.clientOn(fresh)
			w.DenyStale(fresh)
			sub := counting(w)
			sub.Denied = func(context.Context) error { return leaderSays }

			for _, err := range client.Subscribe(t.Context(), c, count, sub) {
				assert.ErrorIs(t, err, leaderSays)
				break
			}
		})
	}
}

func TestConsulHasNoStreams(t *testing.T) {
	inWorldOf(t, clustertest.Config{Dialect: rpc.Consul}, func(t *testing.T, w *world) {
		var errs []error
		for _, err := range client.Subscribe(t.Context(), w.client(), count, counting(w)) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0], rpc.ErrUnknownMethod)
	})
}

func TestASubscriberThatLeavesIsNoFailure(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var calls []client.CallEvent
		c := w.client(func(c *client.Config) { c.Hooks.Call = record(w, &calls) })

		for range client.Subscribe(t.Context(), c, count, counting(w)) {
			break
		}

		require.Len(t, seen(w, &calls), 1)
		require.Len(t, seen(w, &w.attempts), 1)
		assert.NoError(t, calls[0].Err)
		assert.NoError(t, w.attempts[0].Err)
	})
}

// openCount is a subscription that does not resume, and takes no frame for a failure.
var openCount = client.Subscription[countRequest, countFrame]{Request: func() countRequest { return countRequest{} }}

func TestASlowSubscriberNoticesAMoveOrACloseAtItsNextFrame(t *testing.T) {
	for _, closes := range []bool{false, true} {
		inWorld(t, func(t *testing.T, w *world) {
			clustertest.HandleStream(w.Cluster, count, func(_ context.Context, _ *countRequest, send func(*countFrame) error) (err error) {
				for err == nil {
					err = send(&countFrame{Failure: strings.Repeat("x", 1000)})
				}
				return err
			})
			c := w.clientOn(w.Leader())
			next, stop := iter.Pull2(client.Subscribe(t.Context(), c, count, openCount))
			defer stop()
			_, _, _ = next()
			time.Sleep(time.Second)

			if closes {
				require.NoError(t, c.Close())
			} else {
				require.NoError(t, c.SetServers(w.Followers()))
			}

			m, err, _ := next()
			assert.Equal(t, closes, errors.Is(err, rpc.ErrClosed))
			assert.Equal(t, !closes, m.First)
		})
	}
}

func TestCloseEndsASubscriptionThatAsksAboutADenial(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, sub := w.client(), counting(w)
		w.DenyStale()
		sub.Denied = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		time.AfterFunc(time.Second, func() { c.Close() })
		var errs []error
		for _, err := range client.Subscribe(t.Context(), c, count, sub) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0], rpc.ErrClosed)
	})
}
