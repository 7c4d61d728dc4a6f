package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

// repeatWithin is how long a connection may go without an answer before it repeats a poll, and the check that notices.
const repeatWithin = time.Minute + 2*time.Second

func TestAWatchOnAServerThatHangsCallsHearsAChangeWithinAMinute(t *testing.T) {
	for name, row := range map[string]struct {
		leaderCheck time.Duration
		heard       bool
	}{"by default": {0, true}, "control": {time.Minute, false}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				sick := w.Followers()[0]
				next := watching(t, w.clientOn(sick, func(c *client.Config) { c.LeaderCheck = row.leaderCheck }), getRequest{})
				next()
				w.HangCalls(sick)
				w.add("ends the poll that was parked in time")
				require.Len(t, next(), 1)
				w.add("is hidden")

				time.Sleep(repeatWithin + silenceLimit)

				assert.Equal(t, row.heard, len(next()) == 1)
			})
		})
	}
}

func TestFreshnessStandsStillFromARepeatUntilAnAnswer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, start := w.client(), time.Now()
		fresh := make([]client.Freshness, 2) // only one of the two is repeated
		for i := range fresh {
			watching(t, c, getRequest{}, client.TrackFreshness(&fresh[i]))()
		}
		w.HangCalls()

		time.Sleep(3 * time.Minute)
		for i := range fresh {
			assert.WithinRange(t, fresh[i].At(), start.Add(time.Minute), start.Add(repeatWithin))
		}

		w.Heal()
		time.Sleep(15 * time.Second)
		for i := range fresh {
			assert.LessOrEqual(t, time.Since(fresh[i].At()), time.Second)
		}
	})
}

func TestOnlyTheCheapestPollIsRepeatedAndAllStayParked(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve(bulk, mib)
		c := w.client()
		for range 10 {
			go func() {
				for range client.Watch(t.Context(), c, bulk, getRequest{}) {
					continue
				}
			}()
		}
		next := watching(t, c, getRequest{})

		time.Sleep(3 * repeatWithin)

		assert.Len(t, w.Requests(bulk), 2*10, "a read and a poll for each")
		assert.Len(t, w.Requests(get), 2+3)
		assert.Len(t, w.polls(), 1)
		assert.Len(t, next(), 1, "the first state")
	})
}

func TestAConnectionThatIsServedRepeatsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		poll := background(t.Context(), c, get, w.pollFor(5*time.Minute))
		for range 5 {
			time.Sleep(50 * time.Second)
			require.NoError(t, timed(t.Context(), c, rpc.Read[getRequest, string]("Status.Leader"), getRequest{}).err)
		}

		assert.Len(t, w.Requests(get), 1)
		require.NoError(t, poll().err)
	})
}

func TestARepeatThatFailsDoesNotHarmItsPoll(t *testing.T) {
	for _, text := range []string{"Permission denied", "an application's error", cannotForward} {
		inWorldOf(t, oneServer, func(t *testing.T, w *world) {
			req := w.pollFor(90 * time.Second)
			time.AfterFunc(time.Second, func() { w.FailNext(get, 1, text) })

			assertPunctual(t, req, timed(t.Context(), w.client(), get, req))

			assert.Zero(t, w.Requests(get)[1].Wait, "the repeat got %q", text)
		})
	}
}

func TestAStreamThatMissesTwoHeartbeatsIsOpenedElsewhere(t *testing.T) {
	for heartbeat, frames := range map[time.Duration]int{10 * time.Second: 2, 0: 1} {
		inWorld(t, func(t *testing.T, w *world) {
			clustertest.HandleStream(w.Cluster, count, func(ctx context.Context, _ *countRequest, send func(*countFrame) error) error {
				err := send(nil)
				<-ctx.Done()
				return err
			})
			sub := openCount
			sub.Heartbeat = heartbeat
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()

			servers := map[string]bool{}
			for _, err := range client.Subscribe(ctx, w.client(), count, sub) {
				require.NoError(t, err)
				requests := w.Requests(count)
				servers[requests[len(requests)-1].Server] = true
			}

			assert.Len(t, servers, frames, "with a heartbeat of %v", heartbeat)
		})
	}
}
