package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

var _ rpc.Logger = hclog.NewNullLogger()

func TestHooksTellTheStoryOfACall(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		type key struct{}
		ctx := context.WithValue(t.Context(), key{}, "mine")
		server := w.Followers()[0]
		var calls []client.CallEvent
		c := w.client(only(server), func(c *client.Config) {
			c.Hooks.Call, c.Slack = record(w, &calls), 4*time.Second
		})
		time.AfterFunc(10*time.Second, func() { w.Kill(server) })
		time.AfterFunc(12*time.Second, func() { w.Restart(server) })

		r := timed(ctx, c, get, w.pollFor(time.Minute))

		require.NoError(t, r.err)
		assert.Equal(t, []client.CallEvent{{Context: ctx, Method: "Log.Get", Attempts: 2, Duration: r.took, Blocking: true, Late: r.took - time.Minute}}, seen(w, &calls))
		attempts := seen(w, &w.attempts)
		require.Len(t, attempts, 2)
		assert.ErrorContains(t, attempts[0].Err, "connection lost")
		attempts[0].Err = nil
		assert.Equal(t, client.AttemptEvent{Context: ctx, Method: "Log.Get", Server: server, Attempt: 1, Wait: time.Minute, Duration: 10 * time.Second, Reason: rpc.ReasonConnectionLost}, attempts[0])
		assertBetween(t, 47*time.Second, 48*time.Second, attempts[1].Wait)
		assert.Equal(t, r.took-10*time.Second, attempts[1].Duration)

		dials := seen(w, &w.dials)
		assert.NoError(t, dials[0].Err)
		assert.ErrorContains(t, dials[1].Err, "refused")
		assert.NoError(t, dials[len(dials)-1].Err)
		require.Len(t, seen(w, &w.retired), 1)
		assert.Equal(t, server, seen(w, &w.retired)[0].Server)
	})
}

func TestAnOutageIsLoggedOnceNotOncePerPoll(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var log bytes.Buffer
		c := w.client(func(c *client.Config) { c.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
		together(t.Context(), 100, c, w.pollFor(20*time.Minute))()
		require.Empty(t, log.String(), "quiet when all is well")

		time.AfterFunc(10*time.Second, func() { w.Kill() })
		time.AfterFunc(40*time.Second, func() { w.Restart(); w.Elect() })
		together(t.Context(), 100, c, w.pollFor(time.Minute))()
		require.NoError(t, c.Close())

		assert.Equal(t, 3, strings.Count(log.String(), "\n"), log.String())
		for _, line := range []string{"lost the connection", "no server can be reached", "connected again"} {
			assert.Contains(t, log.String(), line)
		}
	})
}

// spans gives each call and attempt a path in its context, and records the paths that begin and end.
type spans struct {
	mu           sync.Mutex
	begun, ended []string
}

type pathKey struct{}

func (s *spans) begin(ctx context.Context, name string) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	parent, _ := ctx.Value(pathKey{}).(string)
	path := fmt.Sprintf("%s/%s#%d", parent, name, len(s.begun))
	s.begun = append(s.begun, path)
	return context.WithValue(ctx, pathKey{}, path)
}

func (s *spans) end(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = append(s.ended, ctx.Value(pathKey{}).(string))
}

func (s *spans) hook(c *client.Config) {
	c.Hooks = client.Hooks{
		CallStart: func(ctx context.Context, e client.CallStartEvent) context.Context {
			return s.begin(ctx, fmt.Sprint(e.Method, " ", e.Blocking))
		},
		AttemptStart: func(ctx context.Context, e client.AttemptStartEvent) context.Context {
			return s.begin(ctx, fmt.Sprint(e.Attempt, " after ", e.After))
		},
		Call:    func(e client.CallEvent) { s.end(e.Context) },
		Attempt: func(e client.AttemptEvent) { s.end(e.Context) },
	}
}

func TestAnAttemptsContextIsAChildOfItsCalls(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var s spans
		w.FailNext(get, 1, "rpc error: EOF")

		_, err := client.Call(t.Context(), w.client(s.hook), get, getRequest{})

		require.NoError(t, err)
		assert.Equal(t, []string{"/Log.Get false#0/1 after #1", "/Log.Get false#0/2 after unavailable#2", "/Log.Get false#0"}, s.ended)
	})
}

func TestWhateverBeginsEndsOnce(t *testing.T) {
	faults := map[string]func(*world){
		"kill all":   func(w *world) { w.Kill() },
		"freeze one": func(w *world) { w.Freeze(w.inUse()) },
		"freeze all": func(w *world) { w.Freeze() },
		"hang one":   func(w *world) { w.HangCalls(w.inUse()); w.Elect(w.Followers()...) },
		"no leader":  func(w *world) { w.LoseLeader() },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				var s spans
				c := w.client(s.hook)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				time.AfterFunc(3*time.Second, func() { fault(w) })
				time.AfterFunc(20*time.Second, func() { w.Heal() })
				poll := background(ctx, c, get, w.pollFor(8*time.Second))

				for range client.Watch(ctx, c, get, getRequest{}) {
					continue
				}

				poll()
				assert.Greater(t, len(s.begun), 6)
				assert.ElementsMatch(t, s.begun, s.ended)
			})
		})
	}
}

func TestAStartHookCannotChangeWhenACallEnds(t *testing.T) {
	hooks := map[string]func(context.Context) context.Context{
		"nil":       func(context.Context) context.Context { return nil },
		"unrelated": func(context.Context) context.Context { return context.Background() },
		"panic":     func(context.Context) context.Context { panic("oops") },
		"cancelled": func(ctx context.Context) context.Context {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			return ctx
		},
	}
	for name, hook := range hooks {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.client(func(c *client.Config) {
					c.Hooks.CallStart = func(ctx context.Context, _ client.CallStartEvent) context.Context { return hook(ctx) }
					c.Hooks.AttemptStart = func(ctx context.Context, _ client.AttemptStartEvent) context.Context { return hook(ctx) }
				})
				why := errors.New("the caller's own reason")
				ctx, cancel := context.WithCancelCause(t.Context())
				time.AfterFunc(time.Second, func() { cancel(why) })

				r := timed(ctx, c, get, w.pollFor(time.Minute))

				assert.ErrorIs(t, r.err, why)
				assert.Equal(t, time.Second, r.took)
			})
		})
	}
}

func TestEventsSayWhyAnAttemptFailed(t *testing.T) {
	for _, test := range []struct {
		fault         func(*world)
		attempt, call rpc.Reason
	}{
		{func(*world) {}, "", ""},
		{func(w *world) { w.Kill() }, rpc.ReasonNoConnection, rpc.ReasonUnavailable},
		{func(w *world) { w.HangCalls() }, rpc.ReasonTimeout, rpc.ReasonUnavailable},
		{func(w *world) { w.FailNext(get, 1, "No cluster leader") }, rpc.ReasonNoLeader, ""},
		{func(w *world) { w.FailNext(get, 1, "rate limit exceeded") }, rpc.ReasonRateLimited, ""},
		{func(w *world) { w.FailNext(get, 1, "EOF") }, rpc.ReasonUnavailable, ""},
		{func(w *world) { w.FailCalls("Permission denied") }, rpc.ReasonPermissionDenied, rpc.ReasonPermissionDenied},
		{func(w *world) { w.FailCalls("no such job") }, rpc.ReasonRejected, rpc.ReasonRejected},
	} {
		inWorldOf(t, clustertest.Config{Dialect: rpc.Consul}, func(t *testing.T, w *world) {
			var calls []client.CallEvent
			c := w.client(func(c *client.Config) { c.Hooks.Call = record(w, &calls) })
			test.fault(w)

			timed(t.Context(), c, get, getRequest{})

			assert.Equal(t, test.attempt, seen(w, &w.attempts)[0].Reason)
			assert.Equal(t, test.call, seen(w, &calls)[0].Reason)
			assert.False(t, calls[0].Blocking)
			assert.Zero(t, calls[0].Late)
		})
	}
}
