package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

const cannotForward = "rpc error: failed to get conn: connection refused"

// withEachSickness runs test for each way in which a server can name the leader and serve nothing.
func withEachSickness(t *testing.T, test func(t *testing.T, w *world, sicken func(...string))) {
	for name, text := range map[string]string{"cannot forward": cannotForward, "rate limited": "RPC rate limit exceeded", "no path": noPath, "hangs": ""} {
		t.Run(name, func(t *testing.T) {
			var config clustertest.Config
			if name == "rate limited" {
				config.Dialect = rpc.Consul
			}
			inWorldOf(t, config, func(t *testing.T, w *world) {
				w.add("first")
				sicken := w.HangCalls
				if text != "" {
					sicken = func(addrs ...string) { w.FailCalls(text, addrs...) }
				}
				test(t, w, sicken)
			})
		})
	}
}

var farAway = getRequest{Region: "far"}

func TestAReadLeavesAServerThatServesNothing(t *testing.T) {
	withEachSickness(t, func(t *testing.T, w *world, sicken func(...string)) {
		sick := w.Followers()[0]
		c, alone := w.clientOn(sick), w.client(only(sick))
		sub := counting(w)
		go func() {
			for range client.Subscribe(t.Context(), c, count, sub) {
				continue
			}
		}()
		time.Sleep(time.Minute)
		sicken(sick)

		r := timed(t.Context(), c, get, farAway)

		require.NoError(t, r.err)
		assert.LessOrEqual(t, r.took, silenceLimit)
		time.Sleep(time.Second)
		assert.Zero(t, w.Stats(sick).Open, "the subscription has moved too")
		assert.Len(t, seen(w, &w.moves), 1)
		assert.Empty(t, seen(w, &w.retired))
		assert.Error(t, timed(t.Context(), alone, get, farAway).err, "the control has nowhere to go")
	})
}

func TestAReadFindsTheOneServerOfThreeThatServes(t *testing.T) {
	for range 5 { // the order of trials is random
		withEachSickness(t, func(t *testing.T, w *world, sicken func(...string)) {
			c := w.clientOn(w.Followers()[0])
			require.NoError(t, timed(t.Context(), c, get, farAway).err)
			sicken(w.Followers()...)

			r := timed(t.Context(), c, get, farAway)

			require.NoError(t, r.err)
			assert.Less(t, r.took, 5*time.Second)
		})
	}
}

func TestAPollOnASickServerIsAnswered(t *testing.T) {
	withEachSickness(t, func(t *testing.T, w *world, sicken func(...string)) {
		sick := w.Followers()[0]
		c := w.clientOn(sick)
		sicken(sick)
		req := w.pollFor(time.Minute)
		req.Region = "far"

		r := timed(t.Context(), c, get, req)

		require.NoError(t, r.err)
		if !strings.HasSuffix(t.Name(), "hangs") { // which shows only once the poll is overdue
			assertPunctual(t, req, r)
		}
		assertBetween(t, time.Minute, time.Minute+slack+silenceLimit, r.took)
	})
}

func TestAClusterThatIsSickAllOverSeesNoStorm(t *testing.T) {
	withEachSickness(t, func(t *testing.T, w *world, sicken func(...string)) {
		c := w.clientOn(w.Leader(), func(c *client.Config) { c.Slack = time.Minute })
		require.NoError(t, timed(t.Context(), c, get, farAway).err)
		poll := background(t.Context(), c, get, w.pollFor(4*time.Minute))
		time.Sleep(time.Second)
		sicken()

		for start := time.Now(); time.Since(start) < 2*time.Minute; {
			for _, r := range together(t.Context(), 20, c, farAway)() {
				require.ErrorIs(t, r.err, rpc.ErrUnavailable)
			}
		}

		assert.Greater(t, w.Stats().Accepted, 5)
		assert.LessOrEqual(t, w.Stats().Accepted, 1+4+12, "four trials in the first 15 s, then one in 10 s")
		assert.Empty(t, seen(w, &w.moves))
		require.NoError(t, poll().err)
		polls := 0
		for _, r := range w.Requests(get) {
			polls += min(int(r.Wait), 1)
		}
		assert.Equal(t, 1, polls, "the parked poll was left alone")
	})
}

func TestSuccessWithOtherRequestsDoesNotHideASickness(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		sick := w.Followers()[0]
		method := rpc.Query[getRequest, getReply]("Log.Forwarded")
		clustertest.Handle(w.Cluster, method, func(ctx context.Context, req *getRequest) (*getReply, error) {
			if clustertest.ServerOf(ctx) == sick && !req.AllowStale {
				return nil, errors.New(cannotForward)
			}
			return &getReply{Values: []string{clustertest.ServerOf(ctx)}}, nil
		})
		c := w.clientOn(sick)
		others := rpc.Read[getRequest, getReply](method.Name())
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			for timed(ctx, c, others, stale(getRequest{})).err == nil {
				select {
				case <-time.After(time.Millisecond):
				case <-ctx.Done():
				}
			}
		}()

		r := timed(ctx, c, method, getRequest{})

		require.NoError(t, r.err)
		assert.Less(t, r.took, time.Second)
	})
}

func TestARefusedWriteIsTriedElsewhereAndAppliesOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		sick := w.Followers()[0]
		c := w.clientOn(sick)
		w.FailCalls(cannotForward, sick)

		r := timed(t.Context(), c, put, putRequest{Value: "once"})

		require.NoError(t, r.err)
		assert.Less(t, r.took, time.Second)
		assert.Equal(t, []string{"first", "once"}, w.values.Get())
	})
}

func TestAWriteThatHangsIsNotRepeatedButTheNextGoesElsewhere(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		sick := w.Followers()[0]
		c := w.clientOn(sick)
		w.HangCalls(sick)

		assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(timed(t.Context(), c, put, putRequest{Value: "hangs"}).err))
		assert.Len(t, w.Requests(put), 1)
		assert.NoError(t, timed(t.Context(), c, put, putRequest{Value: "next"}).err)
		assert.Equal(t, []string{"first", "next"}, w.values.Get())
	})
}

func TestCallersWithShortDeadlinesStillLeaveAServerThatHangs(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		sick := w.Followers()[0]
		c := w.clientOn(sick)
		w.HangCalls(sick)
		var errs []error
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), 600*time.Millisecond)
			errs = append(errs, timed(ctx, c, get, getRequest{}).err)
			cancel()
		}
		assert.Error(t, errs[0])
		assert.NoError(t, errs[4])
	})
}

func TestAReadThatIsSlowEverywhereIsNotDelayedByItsTrial(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const slow = 2500 * time.Millisecond
		method := rpc.Read[getRequest, getReply]("Log.Slow")
		clustertest.Handle(w.Cluster, method, func(ctx context.Context, _ *getRequest) (*getReply, error) {
			select {
			case <-time.After(slow):
			case <-ctx.Done():
			}
			return nil, nil
		})

		r := timed(t.Context(), w.client(), method, getRequest{})

		require.NoError(t, r.err)
		assert.Equal(t, slow, r.took)
		assert.Len(t, w.Requests(method), 2)
		assert.Empty(t, seen(w, &w.moves))
		assert.Equal(t, 1, w.Stats().Open)
	})
}

func TestASubscriptionAloneLeavesAServerThatRefusesIt(t *testing.T) {
	for name, frames := range map[string]int{"with a frame": 1, "that stays quiet": 0} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				clustertest.HandleStream(w.Cluster, count, func(ctx context.Context, _ *countRequest, send func(*countFrame) error) error {
					for range frames {
						assert.NoError(t, send(nil))
					}
					<-ctx.Done()
					return nil
				})
				sick := w.Followers()[0]
				c := w.clientOn(sick)
				w.FailCalls(cannotForward, sick)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()

				got := 0
				for _, err := range client.Subscribe(ctx, c, count, openCount) {
					require.NoError(t, err)
					got++
				}

				assert.Equal(t, frames, got)
				assert.Len(t, seen(w, &w.moves), 1)
				assert.Len(t, w.Requests(count), 3, "two refusals, and the stream")
			})
		})
	}
}

func TestFailedLeaderChecksCountAgainstAServer(t *testing.T) {
	leader := rpc.Read[getRequest, string]("Status.Leader")
	for failures, moves := range map[int]int{1: 0, 2: 1} {
		inWorld(t, func(t *testing.T, w *world) {
			req := w.pollFor(time.Minute)
			poll := background(t.Context(), w.clientOn(w.Followers()[0]), get, req)
			time.Sleep(10500 * time.Millisecond)

			w.FailNext(leader, failures, "[rate limited] full")

			assertPunctual(t, req, poll())
			assert.Len(t, seen(w, &w.moves), moves)
		})
	}
}

func TestCloseEndsATrial(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.clientOn(w.Leader())
		w.HangCalls()
		time.AfterFunc(3*time.Second, func() { c.Close() })

		r := timed(t.Context(), c, get, getRequest{})

		assert.ErrorIs(t, r.err, rpc.ErrClosed)
		assert.Equal(t, 3*time.Second, r.took)
		time.Sleep(time.Second)
		assert.Equal(t, clustertest.Stats{Accepted: 2}, w.Stats())
	})
}

func TestAPollsDeadlineDoesNotWasteItsTrial(t *testing.T) {
	for _, latency := range []time.Duration{10 * time.Millisecond, 80 * time.Millisecond} { // a dial takes less than 250 ms, and more
		for wait := latency; wait < 30*latency; wait += latency {
			inWorldOf(t, clustertest.Config{Latency: latency}, func(t *testing.T, w *world) {
				sick := w.Followers()[0]
				c := w.clientOn(sick)
				before := len(seen(w, &w.dials))
				w.FailCalls(cannotForward, sick)

				r := timed(t.Context(), c, get, w.pollFor(wait))

				require.NoError(t, r.err)
				assert.Less(t, r.took, max(wait+4*latency, 16*latency)+300*time.Millisecond, "a poll of %v had to wait for a second trial", wait)
				assert.LessOrEqual(t, len(seen(w, &w.dials))-before, 2, "a poll of %v dialled a server twice", wait)
			})
		}
	}
}

func TestATrialWhoseCallerGivesUpIsTakenOverOrEnds(t *testing.T) {
	const latency = 50 * time.Millisecond
	for _, anotherCall := range []bool{true, false} {
		inWorldOf(t, clustertest.Config{Latency: latency}, func(t *testing.T, w *world) {
			sick := w.Followers()[0]
			c := w.clientOn(sick)
			w.FailCalls(cannotForward, sick)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			accepted := w.Stats().Accepted
			go func() {
				for ctx.Err() == nil && w.Stats().Accepted == accepted {
					time.Sleep(time.Millisecond)
				}
				cancel()
			}()
			require.ErrorIs(t, timed(ctx, c, get, getRequest{}).err, context.Canceled)

			if anotherCall {
				r := timed(t.Context(), c, get, getRequest{})
				require.NoError(t, r.err)
				assert.Less(t, r.took, 10*latency, "it had to wait for a second trial")
			}
			time.Sleep(2 * time.Second)
			assert.Equal(t, 1, w.Stats().Open)
			assert.Equal(t, anotherCall, w.Stats(sick).Open == 0, "only a call that is served moves the client")
		})
	}
}

func TestATrialOfFrozenServersDoesNotKeepACallFromOneThatHasRecovered(t *testing.T) {
	for sickFor := time.Second; sickFor < 12*time.Second; sickFor += time.Second {
		inWorld(t, func(t *testing.T, w *world) {
			sick, frozen := w.Followers()[0], w.Followers()[1]
			c := w.clientOn(sick)
			require.NoError(t, c.SetServers([]string{sick, frozen}))
			w.Freeze(frozen)
			w.FailCalls(cannotForward, sick)
			time.AfterFunc(sickFor, func() { w.Heal(sick) })

			r := timed(t.Context(), c, get, getRequest{})

			require.NoError(t, r.err)
			assert.LessOrEqual(t, r.took, sickFor+2*time.Second, "a pause, and a second for the dial")
		})
	}
}

// afterManyTrials returns a client of the two followers whose next trial would be the most patient, and the follower that it does not use.
func afterManyTrials(w *world) (c *client.Client, other string) {
	c = w.client(only(w.Followers()...))
	w.FailCalls("failed to get conn")
	for range 2 {
		require.Error(w.t, timed(w.t.Context(), c, get, getRequest{}).err)
	}
	w.Heal()
	time.Sleep(12 * time.Second)
	require.NoError(w.t, timed(w.t.Context(), c, get, getRequest{}).err)
	if other = w.Followers()[0]; other == w.inUse() {
		other = w.Followers()[1]
	}
	return c, other
}

func TestATrialThatWasForwardedToAFrozenLeaderEndsWithTheElection(t *testing.T) {
	const election = 6 * time.Second
	inWorldOf(t, clustertest.Config{Election: election}, func(t *testing.T, w *world) {
		c, _ := afterManyTrials(w)
		w.Freeze(w.Leader())

		r := timed(t.Context(), c, get, getRequest{})

		require.NoError(t, r.err)
		assert.LessOrEqual(t, r.took, election+1500*time.Millisecond)
	})
}

func TestAPollWhoseTrialHangsHasTimeToGoBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, other := afterManyTrials(w)
		w.HangCalls(other)
		w.FailNext(get, 2, "failed to get conn")

		assert.NoError(t, timed(t.Context(), c, get, w.pollFor(time.Second)).err)
	})
}
