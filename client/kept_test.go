package client_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
)

// longSilence outlasts the time for which a watch hides an outage, but not the time for which its connection is kept.
const longSilence = keepAlive + 2*shortGrace + 2*time.Second

// dialsOnce keeps a new connection from answering before the old one does.
func dialsOnce(c *client.Config) {
	var dialed atomic.Bool
	dial := c.Dial
	c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dialed.Swap(true) {
			return nil, errors.New("no second dial")
		}
		return dial(ctx, network, addr)
	}
}

// silentWatch returns a watch whose only server has been silent for longSilence.
func silentWatch(t *testing.T, w *world) func() []yielded {
	next := watching(t, w.client(only(w.Followers()[0]), dialsOnce, withShortGrace), getRequest{})
	next()
	w.Freeze(w.Followers()[0])
	time.Sleep(longSilence)
	reports := next()
	require.Len(t, reports, 2)
	require.Error(t, reports[1].err)
	return next
}

func TestWatchDoesNotAskAgainBecauseItReportedAnOutage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		next := silentWatch(t, w)
		w.add("second")

		w.Heal()

		assert.Equal(t, []yielded{{at: longSilence, index: 3, values: 2}}, next())
		attempts := seen(w, &w.attempts)
		require.Len(t, attempts, 2, "the first read, and the poll")
		assert.NoError(t, attempts[1].Err)
	})
}

func TestWatchEndsItsOutageWhenTheKeptPollHasNoNews(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		next := silentWatch(t, w)

		w.Heal()
		time.Sleep(shortGrace)

		updates := next()
		require.Len(t, updates, 1)
		assert.NoError(t, updates[0].err)
	})
}

func TestKeptPollEndsIfTheConsumerLeavesOrIsSlow(t *testing.T) {
	for name, leaves := range map[string]bool{"leaves": true, "is slow": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				server := w.Followers()[0]
				time.AfterFunc(time.Second, func() { w.Freeze(server) })
				var got []string
				for update, err := range client.Watch(t.Context(), w.client(only(server), dialsOnce, withShortGrace), get, getRequest{}) {
					if err == nil {
						if got = update.Reply.Values; len(got) > 1 {
							break
						}
						continue
					}
					w.Heal()
					if leaves {
						break
					}
					w.add("second")
					time.Sleep(time.Minute)
					w.add("third")
				}

				assert.Error(t, seen(w, &w.attempts)[1].Err, "the poll was ended")
				if !leaves {
					assert.Len(t, got, 3, "its reply was a minute old")
				}
			})
		})
	}
}
