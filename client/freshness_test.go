package client_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

// uncheckedGet has none of a query's checks, and so shows what a server really says.
var uncheckedGet = rpc.Read[getRequest, getReply](get.Name())

func TestAFollowerThatIsBehindIsNeverBelieved(t *testing.T) {
	for name, fallBehind := range map[string]func(*world, ...string){"lagging": (*world).Lag, "empty": (*world).Empty} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				good, behind := w.Followers()[0], w.Followers()[1]
				fallBehind(w, behind)
				w.add("second")
				control := timed(t.Context(), w.client(only(behind)), uncheckedGet, stale(getRequest{}))
				require.Less(t, len(control.reply.Values), 2)

				req := stale(w.pollFor(time.Minute))
				r := timed(t.Context(), w.client(only(behind)), get, req)
				assertPunctual(t, req, r)
				assert.Len(t, r.reply.Values, 2)

				c := w.client(only(good))
				next := watching(t, c, stale(getRequest{}))
				require.Len(t, next(), 1)
				require.NoError(t, c.SetServers([]string{good, behind}))
				time.Sleep(2 * time.Second)
				w.Kill(good)
				time.Sleep(time.Minute)
				assert.Empty(t, next())
				w.add("third")
				time.Sleep(time.Second)
				got := next()
				require.Len(t, got, 1, "the watch is not parked on the server's own state")
				assert.Equal(t, 3, got[0].values)
			})
		})
	}
}

func TestAnEmptyStaleAnswerIsCheckedWithTheLeader(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		fresh := w.Followers()[0]
		c := w.clientOn(fresh)
		w.Empty(fresh)

		reply, err := client.Call(t.Context(), c, get, stale(getRequest{}))
		require.NoError(t, err)
		assert.Equal(t, []string{"first"}, reply.Values)
		require.Len(t, seen(w, &w.moves), 1, "and the server is left")

		w.Empty()
		w.LoseLeader()
		_, err = client.Call(t.Context(), c, get, stale(getRequest{}))
		assert.ErrorIs(t, err, rpc.ErrNoLeader)
	})
}

func TestAStaleReadNeedsNoLeader(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.LoseLeader()
		req := stale(w.pollFor(time.Minute))
		assertPunctual(t, req, timed(t.Context(), w.client(), get, req))
		assert.Equal(t, []yielded{{index: 2, values: 1}}, watching(t, w.client(), stale(getRequest{}))())
	})
}

func TestARebuildIsOneResetAndThenChangesAsUsual(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world, req getRequest) {
		w.SkipTo(300)
		w.add("second")
		snapshot := w.Snapshot()
		w.SkipTo(9000)
		w.add("third")
		next := watching(t, w.client(), req)
		require.Len(t, next(), 1)
		req.MinQueryIndex, req.MaxQueryTime = 9000, 2*time.Minute
		poll := background(t.Context(), w.client(), get, req)
		time.Sleep(time.Minute)

		w.Rebuild(snapshot)
		time.Sleep(time.Second)
		assert.Equal(t, []yielded{{at: time.Minute, index: 300, values: 2, reset: true}}, next())
		w.add("again")
		assert.Equal(t, []yielded{{at: 61 * time.Second, index: 301, values: 3}}, next())

		r := poll()
		require.NoError(t, r.err)
		assert.Contains(t, []uint64{300, 301}, r.reply.Index, "a trial does not block, so it may show the lower index at once")
		assert.LessOrEqual(t, r.took, 2*time.Minute+slack)
	})
}

func TestARestoreIntoARunningClusterShowsWhenTheWaitEnds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		snapshot := w.Snapshot()
		w.add("second")
		req := getRequest{}
		req.MaxQueryTime = time.Minute
		next := watching(t, w.client(), req)
		require.Len(t, next(), 1)

		w.Restore(snapshot)
		time.Sleep(70 * time.Second)
		got := next()
		require.Len(t, got, 1)
		assert.Equal(t, yielded{at: got[0].at, index: 2, values: 1, reset: true}, got[0])
	})
}

func TestAPollIsNotLeftBlind(t *testing.T) {
	blindings := map[string]struct {
		stale bool
		blind func(w *world, follower string)
	}{
		"forwarded to a frozen leader": {false, func(w *world, _ string) { w.Freeze(w.Leader()) }},
		"stale on a cut-off follower":  {true, func(w *world, follower string) { w.Isolate(follower) }},
	}
	for name, b := range blindings {
		t.Run(name, func(t *testing.T) {
			// Without leader checks the change is slept through, which is the control.
			for leaderCheck, sees := range map[time.Duration]bool{0: true, time.Hour: false} {
				inWorld(t, func(t *testing.T, w *world) {
					follower := w.Followers()[1]
					c := w.clientOn(follower, func(c *client.Config) { c.LeaderCheck = leaderCheck })
					req := w.pollFor(5 * time.Minute)
					req.AllowStale = b.stale
					wait := together(t.Context(), 100, c, req)
					time.Sleep(10300 * time.Millisecond)
					b.blind(w, follower)
					time.Sleep(2 * time.Second) // the election
					synctest.Wait()
					require.NotEmpty(t, w.Leader())
					w.add("second")

					for _, r := range wait() {
						assert.Equal(t, sees, r.took <= 12300*time.Millisecond+2*time.Second, r.took)
					}
					assert.Empty(t, seen(w, &w.retired))
				})
			}
		})
	}
}

func TestAnElectionMovesNoClient(t *testing.T) {
	inWorldOf(t, clustertest.Config{Election: 8 * time.Second}, func(t *testing.T, w *world) {
		c := w.clientOn(w.Followers()[0])
		req := w.pollFor(time.Minute)
		time.AfterFunc(10*time.Second, w.LoseLeader)
		time.AfterFunc(13500*time.Millisecond, func() { w.Elect() })

		assertPunctual(t, req, timed(t.Context(), c, get, req))
		assert.Empty(t, seen(w, &w.moves))
	})
}
