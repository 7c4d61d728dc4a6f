package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
)

func (w *world) over(path *wiretest.Path) func(*client.Config) {
	return func(c *client.Config) { c.Dial = path.Over(w.t, c.Dial) }
}

func TestLargeRepliesThatFallDueTogetherAreSentOnce(t *testing.T) {
	const polls, size = 20, 512 * kib
	for _, roundTrip := range []time.Duration{2 * time.Millisecond, 80 * time.Millisecond, 300 * time.Millisecond} {
		t.Run(fmt.Sprint(roundTrip), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				path := &wiretest.Path{RoundTrip: roundTrip, Rate: 5 * mbit}
				c := w.clientOn(w.Leader(), w.over(path))
				w.serve(bulk, size)
				var running []func() result[getReply]
				for range polls {
					running = append(running, background(t.Context(), c, bulk, w.pollFor(time.Second/2)))
				}

				for _, wait := range running {
					require.NoError(t, wait().err)
				}

				assert.Len(t, w.Requests(bulk), polls)
			})
		})
	}
}

func TestCallsAndDuePollsGoFirstInAFailover(t *testing.T) {
	const roundTrip, parked, due = 300 * time.Millisecond, 3000, 100 // to park them all again takes over 7 s
	inWorldOf(t, clustertest.Config{Latency: roundTrip / 2}, func(t *testing.T, w *world) {
		w.add("first")
		c := w.client(only(w.Followers()...))
		together(t.Context(), parked, c, stale(w.pollFor(5*time.Minute)))
		time.Sleep(20 * time.Second)
		soon := w.pollFor(12 * time.Second)
		duePolls := together(t.Context(), due, c, soon)
		time.Sleep(10 * time.Second)

		w.Kill(w.inUse())
		time.Sleep(time.Second)

		read := timed(t.Context(), c, get, getRequest{})
		require.NoError(t, read.err)
		assert.LessOrEqual(t, read.took, 2*roundTrip)
		for _, r := range duePolls() {
			require.NoError(t, r.err)
			require.LessOrEqual(t, r.took, soon.MaxQueryTime+slack+2*roundTrip)
		}
		write := timed(t.Context(), c, put, putRequest{})
		require.NoError(t, write.err)
		assert.LessOrEqual(t, write.took, 2*roundTrip)
		assert.Less(t, len(w.polls()), 2*(parked+due), "the others were still queueing")
	})
}

func TestAConnectionThatAFirewallForgetsIsLeft(t *testing.T) {
	inWorldOf(t, oneServer, func(t *testing.T, w *world) {
		path := new(wiretest.Path)
		c := w.client(w.over(path))
		poll := background(t.Context(), c, get, w.pollFor(5*time.Minute))
		time.Sleep(10 * time.Second)

		path.Forget()
		w.add("new")

		assert.LessOrEqual(t, timed(t.Context(), c, get, getRequest{}).took, keepAlive)
		assert.LessOrEqual(t, poll().took, 10*time.Second+keepAlive)
	})
}
