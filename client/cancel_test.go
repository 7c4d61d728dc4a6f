package client_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/internal/transport"
)

// This test is on the real clock, since a synthetic one keeps stopped timers, and with them the memory.
func TestAHundredThousandCancelledPollsLeaveLittleBehind(t *testing.T) {
	const batch = 500
	batches := 200
	if testing.Short() {
		batches = 30
	}
	for name, keepsPolls := range map[string]bool{"a server that releases them": false, "a server that keeps them": true} {
		t.Run(name, func(t *testing.T) {
			parked, release := make(chan struct{}, 4*batch), make(chan struct{})
			server := newRawServer(t, func(call *rawCall) {
				if call.token == "neighbour" {
					select {
					case <-release:
						call.reply(map[string]any{"Index": 3})
					case <-call.Session().CloseChan():
					}
					return
				}
				parked <- struct{}{}
				if keepsPolls {
					call.parkThenReply()
				} else {
					call.awaitClose()
				}
			})
			c := dialling(t, server.Listener, func(c *client.Config) { c.KeepAlive, c.DialTimeout = time.Minute, time.Minute })
			req := rawPoll
			req.MaxQueryTime = time.Hour
			neighbour := req
			neighbour.AuthToken = "neighbour"
			waitForNeighbour := background(t.Context(), c, get, neighbour)

			var goroutines, held []int
			var memory []int64
			for i := range batches {
				ctx, cancel := context.WithCancel(t.Context())
				wait := together(ctx, batch, c, req)
				for range batch {
					<-parked
				}
				cancel()
				for _, r := range wait() {
					require.ErrorIs(t, r.err, context.Canceled)
				}
				goroutines, held = append(goroutines, runtime.NumGoroutine()), append(held, int(server.streams.Load()))
				if i%25 == 1 {
					memory = append(memory, observe.LiveBytes())
				}
			}

			close(release)
			r := waitForNeighbour()
			require.NoError(t, r.err)
			assert.EqualValues(t, 3, r.reply.Index)
			const bound = 2 * (transport.MaxAbandoned + 2*batch) // an old connection may still be closing
			assert.Less(t, slices.Max(held), bound, "streams on the server")
			assert.Less(t, slices.Max(goroutines), bound+batch)
			assert.Less(t, slices.Max(memory)-memory[0], int64(48<<20), memory)
			assert.Equal(t, keepsPolls, server.conns.Load() > int32(batches/10), "only abandoned polls cost fresh connections")
		})
	}
}
