package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestPollKeepsItsDeadlineWhenItsServerDies(t *testing.T) {
	for _, dialect := range []rpc.Dialect{rpc.Nomad, rpc.Consul} {
		t.Run(dialect.String(), func(t *testing.T) {
			inWorldOf(t, clustertest.Config{Dialect: dialect}, func(t *testing.T, w *world) {
				w.add("first")
				req := w.pollFor(5 * time.Minute)
				time.AfterFunc(4*time.Minute, func() { w.Kill(w.inUse()) })

				assertPunctual(t, req, timed(t.Context(), w.client(), get, req))

				requests := w.polls()
				assert.NotEqual(t, requests[0].Server, requests[1].Server)
				assertBetween(t, 55*time.Second, time.Minute, requests[1].Wait)
			})
		})
	}
}

// forgetful ignores the wait that it is given, as a client that starts its wait again would.
type forgetful struct{ query.Options }

func (f *forgetful) SetTimeToBlock(wait time.Duration) {
	f.Options.SetTimeToBlock(min(wait, 1) * 5 * time.Minute)
}

func TestARetryThatAsksForTheWholeWaitIsOvertaken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		req := forgetful{w.pollFor(5 * time.Minute).Options}
		time.AfterFunc(4*time.Minute, func() { w.Disconnect() })

		r := timed(t.Context(), w.client(neverRepeats), rpc.Query[forgetful, getReply](get.Name()), req)

		require.NoError(t, r.err)
		assert.Equal(t, 5*time.Minute+slack, r.took)
		requests := w.Requests(get)
		require.Len(t, requests, 3)
		assert.Equal(t, 5*time.Minute, requests[1].Wait)
		assert.Zero(t, requests[2].MinQueryIndex, "with an index, a server reads no wait as its default")
		attempts := seen(w, &w.attempts)
		require.Len(t, attempts, 3)
		assert.ErrorIs(t, attempts[1].Err, client.ErrSuperseded)
	})
}

func TestPollKeepsItsDeadlineThroughFaults(t *testing.T) {
	at := func(d time.Duration, f func()) { time.AfterFunc(d, f) }
	faults := map[string]func(*world){
		"none": func(*world) {},
		"three servers die in turn": func(w *world) {
			for _, d := range []time.Duration{time.Minute, 3 * time.Minute, 290 * time.Second} {
				at(d, func() {
					victim := w.inUse()
					w.Kill(victim)
					at(5*time.Second, func() { w.Restart(victim) })
				})
			}
		},
		"an EOF every 10 s": func(w *world) {
			for d := 10 * time.Second; d < 5*time.Minute; d += 10 * time.Second {
				at(d, func() { w.Disconnect() })
			}
		},
		"an election": func(w *world) { at(4*time.Minute, func() { w.Kill(w.Leader()) }) },
		"a leaderless server holds and refuses, again and again": func(w *world) {
			at(4*time.Minute, func() { w.LoseLeader(); w.Disconnect() })
			at(4*time.Minute+32*time.Second, func() { w.Elect() })
		},
		"a leaderless server holds and then starts the wait": func(w *world) {
			at(297*time.Second, func() { w.LoseLeader(); w.Disconnect() })
			at(299*time.Second+900*time.Millisecond, func() { w.Elect() })
		},
		"all servers are down until just before the deadline": func(w *world) {
			at(4*time.Minute, func() { w.Kill() })
			at(5*time.Minute-time.Millisecond, func() { w.Restart(); w.Elect() })
		},
		"the server's machine loses power": func(w *world) { at(4*time.Minute, func() { w.Partition(w.inUse()) }) },
		"the server freezes":               func(w *world) { at(4*time.Minute, func() { w.Freeze(w.inUse()) }) },
		"the server cannot reach its leader": func(w *world) {
			at(4*time.Minute, func() { w.FailNext(get, 20, "rpc error: failed to get conn"); w.Disconnect() })
		},
	}
	for name, inject := range faults {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				req := w.pollFor(5 * time.Minute)
				deadline := time.Now().Add(5 * time.Minute)
				inject(w)

				assertPunctual(t, req, timed(t.Context(), w.client(), get, req))

				for _, r := range w.Requests(get) {
					assert.LessOrEqual(t, r.Wait, max(deadline.Sub(r.Time), 0), "no attempt asks for more than remains")
				}
			})
		})
	}
}

func TestARefusalThatStraddlesTheDeadlineIsNotFollowedByAPause(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		deadline := time.Now().Add(time.Minute)
		refusing := rpc.Query[getRequest, getReply]("Log.Refusing")
		clustertest.Handle(w.Cluster, refusing, func(_ context.Context, req *getRequest) (*getReply, error) {
			if req.MinQueryIndex == 0 {
				return &getReply{Meta: query.Meta{Index: 2}}, nil
			}
			if left := time.Until(deadline); left <= time.Second {
				time.Sleep(left + time.Millisecond)
			}
			return nil, rpc.ErrRateLimited
		})
		req := w.pollFor(time.Minute)
		assertPunctual(t, req, timed(t.Context(), w.client(), refusing, req))
	})
}

func TestPollReturnsAsSoonAsTheIndexPasses(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.AfterFunc(time.Minute, func() { w.Disconnect() })
		time.AfterFunc(2*time.Minute, func() { w.add("second") })

		r := timed(t.Context(), w.client(), get, w.pollFor(0))

		require.NoError(t, r.err)
		assert.Equal(t, []string{"first", "second"}, r.reply.Values)
		assert.Equal(t, 2*time.Minute, r.took)
	})
}

func TestRequestsOfAnIdlePoll(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const polls = 100
		average := func(slack time.Duration) float64 {
			before := len(w.Requests(get))
			c := w.client(func(c *client.Config) { c.Slack, c.Rebalance = slack, time.Hour })
			var waits []func() result[getReply]
			for range polls {
				waits = append(waits, background(t.Context(), c, get, w.pollFor(5*time.Minute)))
			}
			for _, wait := range waits {
				r := wait()
				require.NoError(t, r.err)
				assertBetween(t, 5*time.Minute, 5*time.Minute+slack, r.took)
			}
			return float64(len(w.Requests(get))-before) / polls
		}
		assert.InDelta(t, 2.8, average(slack), 0.3)
		assert.EqualValues(t, 1, average(5*time.Minute/16))
	})
}

func TestPollOutlastsTheServersCap(t *testing.T) {
	inWorldOf(t, clustertest.Config{MaxWait: time.Minute}, func(t *testing.T, w *world) {
		req := w.pollFor(20 * time.Minute)
		assertPunctual(t, req, timed(t.Context(), w.client(), get, req))
	})
}

func TestPollDoesNotSpinOnAServerThatNeverBlocks(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var asked atomic.Int32
		eager := rpc.Query[getRequest, getReply]("Log.Eager")
		clustertest.Handle(w.Cluster, eager, func(context.Context, *getRequest) (*getReply, error) {
			asked.Add(1)
			return &getReply{Meta: query.Meta{Index: 2}}, nil
		})
		req := w.pollFor(time.Minute)

		assertPunctual(t, req, timed(t.Context(), w.client(), eager, req))
		assert.Less(t, asked.Load(), int32(130))
	})
}

func TestOnlyAServerSaysThatNothingChanged(t *testing.T) {
	causes := map[string]struct {
		inject func(*world)
		want   string
	}{
		"all dead":   {func(w *world) { w.Kill() }, "refused"},
		"all frozen": {func(w *world) { w.Freeze() }, "no answer within 2s"},
		"no leader":  {func(w *world) { w.LoseLeader() }, "leader"},
	}
	for name, c := range causes {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				time.AfterFunc(30*time.Second, func() { c.inject(w) })
				cl := w.client()

				poll := timed(t.Context(), cl, get, w.pollFor(time.Minute))
				read := timed(t.Context(), cl, get, getRequest{})

				assert.Equal(t, time.Minute+grace, poll.took)
				assert.Equal(t, timeout, read.took)
				for _, err := range []error{poll.err, read.err} {
					assert.ErrorIs(t, err, rpc.ErrUnavailable)
					assert.ErrorContains(t, err, c.want)
					assert.NotErrorIs(t, err, context.DeadlineExceeded)
				}
			})
		})
	}
}

func TestPollSurvivesAnOutageThatEndsWithinGrace(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.AfterFunc(30*time.Second, func() { w.Kill() })
		time.AfterFunc(63*time.Second, func() { w.Restart(); w.Elect() })

		r := timed(t.Context(), w.client(), get, w.pollFor(time.Minute))

		require.NoError(t, r.err)
		assertBetween(t, 63*time.Second, 64*time.Second, r.took)
	})
}

func TestTheContextEndsACallInEveryState(t *testing.T) {
	states := map[string]func(*world){
		"parked":     func(*world) {},
		"dialling":   func(w *world) { w.Partition(); w.Disconnect() },
		"in backoff": func(w *world) { w.Kill() },
		"frozen":     func(w *world) { w.Freeze() },
		"held":       func(w *world) { w.LoseLeader() },
	}
	for name, enter := range states {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.clientOn(w.Leader())
				enter(w)
				ctx, cancel := context.WithCancelCause(t.Context())
				why := errors.New("shutting down")
				time.AfterFunc(1234*time.Millisecond, func() { cancel(why) })

				r := timed(ctx, c, get, w.pollFor(time.Minute))

				assert.ErrorIs(t, r.err, context.Canceled)
				assert.ErrorIs(t, r.err, why)
				assert.Equal(t, 1234*time.Millisecond, r.took)
			})
		})
	}
}

func TestTheContextsDeadlineCapsTheWaitButNeverStandsInForIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		w.FailNext(get, 1, "No cluster leader")

		r := timed(ctx, w.client(), get, w.pollFor(time.Minute))

		assert.Equal(t, 10*time.Second, r.took)
		assert.ErrorIs(t, r.err, context.DeadlineExceeded)
		assert.ErrorIs(t, r.err, rpc.ErrNoLeader, "the last cause")
		assert.Equal(t, 10*time.Second, w.Requests(get)[0].Wait)
	})
}

func TestWhatRetryingCannotCureReturnsAtOnce(t *testing.T) {
	for text, class := range map[string]error{
		"rpc: can't find method Log.Get":        rpc.ErrUnknownMethod,
		"rpc error: Permission denied":          rpc.ErrPermissionDenied,
		`Invalid job type: "No cluster leader"`: nil,
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.FailNext(get, 100, text)

			r := timed(t.Context(), w.client(), get, w.pollFor(time.Minute))

			assert.Zero(t, r.took)
			var failed *rpc.Error
			require.ErrorAs(t, r.err, &failed)
			assert.Equal(t, &rpc.ServerError{Message: text, Class: class}, failed.Cause)
			assert.Equal(t, []any{"Log.Get", w.inUse(), 1}, []any{failed.Method, failed.Server, failed.Attempts})
		})
	}
}

func TestReadsAndWritesNeverBlock(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		r := timed(t.Context(), w.client(), rpc.Read[getRequest, getReply](get.Name()), w.pollFor(time.Minute))

		require.NoError(t, r.err)
		assert.Zero(t, r.took)
		assert.Zero(t, w.Requests(get)[0].MinQueryIndex)
	})
}

func TestCloseEndsEveryCall(t *testing.T) {
	for name, enter := range map[string]func(*world){"parked": func(*world) {}, "dialling": func(w *world) { w.Freeze() }} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				enter(w)
				c := w.client()
				wait := background(t.Context(), c, get, w.pollFor(time.Minute))
				time.Sleep(time.Second)

				require.NoError(t, c.Close())

				r := wait()
				assert.ErrorIs(t, r.err, rpc.ErrClosed)
				assert.Equal(t, time.Second, r.took)
				_, err := client.Call(t.Context(), c, put, putRequest{})
				assert.ErrorIs(t, err, rpc.ErrClosed)
				assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
				assert.ErrorIs(t, c.SetServers(w.Addrs()), rpc.ErrClosed)
				assert.NoError(t, c.Close())
			})
		})
	}
}
