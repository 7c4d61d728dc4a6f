package client_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

const (
	kib  = 1 << 10
	mib  = 1 << 20
	mbit = 125_000 // in bytes a second
)

var bulk = rpc.Query[getRequest, getReply]("Log.Bulk")

// serve has the method answer with size bytes.
func (w *world) serve(method rpc.Method[getRequest, getReply], size int) {
	values := []string{strings.Repeat("x", size)}
	clustertest.HandleQuery(w.values, method, func([]string, *getRequest) (*getReply, error) { return &getReply{Values: values}, nil })
}

// onSlowLink runs test with a client whose link has the bandwidth, and on which bulk answers with
// size bytes. The client must use one connection throughout.
func onSlowLink(t *testing.T, bandwidth, size int, test func(*testing.T, *world, *client.Client)) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve(bulk, size)
		c := w.clientOn(w.Leader())
		w.Throttle(bandwidth)

		test(t, w, c)

		assert.Empty(t, seen(w, &w.retired))
		assert.Equal(t, 1, w.Stats().Accepted)
	})
}

func TestPollsThatStartBehindRepliesRetireNothing(t *testing.T) {
	onSlowLink(t, mbit, 250*kib, func(t *testing.T, w *world, c *client.Client) {
		for range 4 {
			background(t.Context(), c, bulk, getRequest{})
		}
		time.Sleep(100 * time.Millisecond)
		write := background(t.Context(), c, put, putRequest{})
		time.Sleep(100 * time.Millisecond)
		req := w.pollFor(time.Minute)

		for _, r := range together(t.Context(), 300, c, req)() {
			require.NoError(t, r.err)
		}
		require.NoError(t, write().err)
	})
}

func TestWatchesOnASlowLinkGetTheirStateAsFastAsItAllows(t *testing.T) {
	for _, row := range []struct{ watches, size, bandwidth int }{
		{1, 4 * mib, mbit}, {8, 5 * mib, 10 * mbit}, {1000, 20 * kib, 2 * mbit}, {3000, 500, mbit / 4},
	} {
		t.Run(fmt.Sprint(row), func(t *testing.T) {
			onSlowLink(t, row.bandwidth, row.size, func(t *testing.T, w *world, c *client.Client) {
				start := time.Now()
				var watches sync.WaitGroup
				for range row.watches {
					watches.Go(func() {
						for _, err := range client.Watch(t.Context(), c, bulk, getRequest{}) {
							assert.NoError(t, err)
							return
						}
					})
				}
				watches.Wait()

				assert.Less(t, time.Since(start).Seconds(), 1.5*float64(row.watches*row.size)/float64(row.bandwidth))
				assert.Len(t, w.Requests(bulk), row.watches)
			})
		})
	}
}

// pollTogether makes 20 polls of half a second. None may fail, or need a second attempt.
func pollTogether(t *testing.T, w *world, c *client.Client) {
	var polls []func() result[getReply]
	for range 20 {
		polls = append(polls, background(t.Context(), c, bulk, w.pollFor(500*time.Millisecond)))
	}
	for _, wait := range polls {
		require.NoError(t, wait().err)
	}
	assert.Equal(t, 20, len(w.Requests(bulk)))
}

func TestPollsThatFallDueTogetherShareALink(t *testing.T) {
	for range 5 { // the server's jitter decides the order
		onSlowLink(t, 10*mbit, mib, pollTogether)
	}
}

func TestAPingFromBeforeABurstDoesNotShowThatTheLinkIsFree(t *testing.T) {
	medium := rpc.Query[getRequest, getReply]("Log.Medium") // worth a ping, which it does not hold up
	for at := 420 * time.Millisecond; at < 500*time.Millisecond; at += 5 * time.Millisecond {
		onSlowLink(t, 10*mbit, 100*kib, func(t *testing.T, w *world, c *client.Client) {
			w.serve(medium, 10*kib)
			time.AfterFunc(at, func() { background(t.Context(), c, medium, getRequest{}) })

			pollTogether(t, w, c)
		})
	}
}

func TestSlackAboveTheRoundTripLetsABurstBeSeenInTime(t *testing.T) {
	inWorldOf(t, clustertest.Config{Latency: 40 * time.Millisecond}, func(t *testing.T, w *world) {
		w.add("first")
		w.serve(bulk, 200*kib)
		c := w.clientOn(w.Leader(), func(c *client.Config) { c.Slack = 200 * time.Millisecond })
		w.Throttle(10 * mbit)

		pollTogether(t, w, c)
	})
}

func TestAFrameThatWaitsForItsTurnIsNotGivenUp(t *testing.T) {
	onSlowLink(t, mbit, 250*kib, func(t *testing.T, w *world, c *client.Client) {
		clustertest.HandleStream(w.Cluster, count, func(ctx context.Context, _ *countRequest, send func(*countFrame) error) error {
			assert.NoError(t, send(&countFrame{Failure: strings.Repeat("x", 300*kib)})) // more than a window
			<-ctx.Done()
			return nil
		})
		time.AfterFunc(100*time.Millisecond, func() {
			for range 4 {
				background(t.Context(), c, bulk, getRequest{})
			}
		})

		for _, err := range client.Subscribe(t.Context(), c, count, openCount) {
			require.NoError(t, err)
			break
		}
		assert.Len(t, w.Requests(count), 1)
	})
}

func TestRepliesThatHoldNothingUpExcuseNothing(t *testing.T) {
	inWorldOf(t, clustertest.Config{Latency: 100 * time.Millisecond}, func(t *testing.T, w *world) {
		clustertest.HandleStream(w.Cluster, count, func(ctx context.Context, _ *countRequest, send func(*countFrame) error) error {
			for send(&countFrame{Failure: strings.Repeat("x", 10*kib)}) == nil {
				select {
				case <-time.After(20 * time.Millisecond):
				case <-ctx.Done():
				}
			}
			return nil
		})
		sick := w.Followers()[0]
		c := w.clientOn(sick)
		go func() {
			for range client.Subscribe(t.Context(), c, count, openCount) {
				continue
			}
		}()
		time.Sleep(time.Minute)
		w.HangCalls(sick)

		r := timed(t.Context(), c, get, getRequest{})

		require.NoError(t, r.err)
		assert.Less(t, r.took, 3500*time.Millisecond)
	})
}

func TestLeaderChecksAlonePutOffNoDeadline(t *testing.T) {
	inWorldOf(t, clustertest.Config{Servers: 1, Latency: 40 * time.Millisecond}, func(t *testing.T, w *world) {
		c := w.client()
		require.NoError(t, timed(t.Context(), c, get, getRequest{}).err)
		w.HangCalls()
		polls := map[time.Duration]func() result[getReply]{}
		for wait := time.Minute; wait < time.Minute+time.Second; wait += 20 * time.Millisecond { // one whole round of checks
			polls[wait] = background(t.Context(), c, get, w.pollFor(wait))
		}

		for wait, poll := range polls {
			r := poll()
			assert.ErrorIs(t, r.err, rpc.ErrUnavailable)
			assert.Equal(t, wait+grace, r.took)
		}
	})
}
