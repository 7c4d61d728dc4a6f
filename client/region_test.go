package client_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

const noPath = "No path to region"

func TestARegionThatHasAnsweredIsRetriedToTheDeadline(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		require.NoError(t, timed(t.Context(), c, get, farAway).err)
		req := w.pollFor(90 * time.Second)
		req.Region = "far"
		w.FailCalls(noPath)

		r := timed(t.Context(), c, get, req)
		assert.ErrorIs(t, r.err, rpc.ErrUnavailable)
		assert.ErrorContains(t, r.err, noPath)
		assert.Equal(t, 90*time.Second+grace, r.took)

		time.AfterFunc(time.Minute, func() { w.Heal() })
		assertPunctual(t, req, timed(t.Context(), c, get, req))
	})
}

func TestARegionThatNeverAnsweredIsAnErrorOnceAnotherServerAgrees(t *testing.T) {
	for name, row := range map[string]struct {
		prepare func(*world) *client.Client
		asked   int
	}{
		"three servers":       {func(w *world) *client.Client { return w.client() }, 2},
		"one server":          {func(w *world) *client.Client { return w.client(only(w.Leader())) }, 1},
		"the others are down": {func(w *world) *client.Client { w.Partition(w.Followers()...); return w.client() }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := row.prepare(w)
				w.FailCalls(noPath)

				for range 50 {
					r := timed(t.Context(), c, get, farAway)
					require.ErrorContains(t, r.err, noPath)
					require.NotErrorIs(t, r.err, rpc.ErrUnavailable)
					require.Less(t, r.took, 2*time.Second)
				}

				asked := map[string]bool{}
				for _, r := range w.Requests(get) {
					asked[r.Server] = true
				}
				assert.Len(t, asked, row.asked)
				assert.Equal(t, row.asked, w.Stats().Accepted)
			})
		})
	}
}

func TestANewLeaderOfAnotherRegionHasOnlyItsPollsSentAgain(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		var (
			mu        sync.Mutex
			polls     = map[string]int{}
			questions = map[string]int{}
			farLeader atomic.Value
		)
		farLeader.Store("far:1")
		s, err := server.New(server.Config{})
		require.NoError(t, err)
		server.Handle(s, get, func(ctx context.Context, req *getRequest) (*getReply, error) {
			mu.Lock()
			polls[req.Region]++
			mu.Unlock()
			<-ctx.Done()
			return nil, ctx.Err()
		})
		server.Handle(s, rpc.Read[getRequest, string]("Status.Leader"), func(ctx context.Context, req *getRequest) (*string, error) {
			mu.Lock()
			questions[req.Region]++
			mu.Unlock()
			if req.Region != "far" {
				return new("near:1"), nil
			}
			if farLeader.Load() == "frozen" {
				<-ctx.Done()
			}
			return new(farLeader.Load().(string)), nil
		})
		listener := wiretest.Listen(t)
		go func() { assert.NoError(t, s.Serve(listener)) }()
		t.Cleanup(func() { s.Close() })
		c := dialling(t, listener)
		ctx, leaveFar := context.WithCancel(t.Context())
		for region, ctx := range map[string]context.Context{"near": t.Context(), "far": ctx} {
			req := getRequest{Region: region}
			req.MinQueryIndex = 1
			background(ctx, c, get, req)
		}
		after := func(d time.Duration, counts map[string]int) [2]int {
			time.Sleep(d)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			return [2]int{counts["near"], counts["far"]}
		}

		assert.Equal(t, [2]int{1, 1}, after(10500*time.Millisecond, polls))
		farLeader.Store("frozen")
		time.Sleep(time.Second)
		farLeader.Store("far:2")
		assert.Equal(t, [2]int{1, 2}, after(time.Second, polls))

		leaveFar()
		asked := after(2*time.Second, questions)
		assert.LessOrEqual(t, asked[0], 2, "the server's own region needs no check of its own")
		assert.Equal(t, asked, after(time.Minute, questions), "nor does one that is no longer used")
	})
}
