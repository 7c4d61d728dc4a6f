package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/client"
)

func TestFreshnessFollowsTheLeaderCheckOfAParkedWatch(t *testing.T) {
	faults := map[string]func(w *world, server string){
		"none":      nil,
		"frozen":    func(w *world, server string) { w.Freeze(server) },
		"cut off":   func(w *world, server string) { w.Partition(server) },
		"no leader": func(w *world, _ string) { w.LoseLeader() },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				var first, second client.Freshness
				server := w.Followers()[0]
				c := w.client(only(server))
				assert.Zero(t, first.At())
				go func() {
					for range client.Watch(t.Context(), c, get, stale(getRequest{}), client.TrackFreshness(&first), client.TrackFreshness(&second)) {
						continue
					}
				}()

				time.Sleep(time.Minute + time.Second/2)
				assert.LessOrEqual(t, time.Since(first.At()), time.Second)
				assert.Len(t, w.polls(), 1)
				if fault == nil {
					return
				}
				fault(w, server)
				struck := time.Now()
				time.Sleep(time.Minute)
				assert.WithinRange(t, first.At(), struck.Add(-time.Second), struck)

				w.Heal()
				w.Elect()
				time.Sleep(30 * time.Second)
				assert.LessOrEqual(t, time.Since(first.At()), time.Second)
				assert.Equal(t, first.At(), second.At())
			})
		})
	}
}

func TestFreshnessStandsStillWhileTheConsumerHoldsTheWatchUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var f client.Freshness
		c := w.client()
		other := background(t.Context(), c, get, w.pollFor(2*time.Minute)) // keeps the checks going

		for range client.Watch(t.Context(), c, get, getRequest{}, client.TrackFreshness(&f)) {
			time.Sleep(time.Minute)
			assert.Equal(t, time.Minute, time.Since(f.At()))
			break
		}
		other()
	})
}
