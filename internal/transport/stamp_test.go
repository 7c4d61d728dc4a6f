package transport

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/header"
)

func TestAnExpiryIsNeverAfterItsDeadlineAndFollowsTheLeastDelayedStamp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, rate := range []float64{0.9901, 1, 1.01} {
			start, clock := time.Now(), serverClock{known: make(chan struct{})}
			serverAt := func(t time.Time) uint64 { return uint64(float64(t.Sub(start))*rate) + 1e12 }
			for i := range 1000 {
				delay := time.Duration(random.Int64N(int64(time.Second)))
				if i%4 == 0 {
					delay = 0
				}
				stamp := serverAt(time.Now())
				time.Sleep(delay)
				clock.noteReply(&header.Envelope{Stamped: true, Stamp: stamp})

				deadline := time.Now().Add(time.Second)
				require.LessOrEqual(t, clock.leastAt(deadline), serverAt(deadline))
				require.Greater(t, clock.leastAt(deadline), serverAt(deadline.Add(-100*time.Millisecond)))
			}
		}
	})
}
