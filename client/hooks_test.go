package client_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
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
		assert.Equal(t, []client.CallEvent{{Context: ctx, Method: "Log.Get", Attempts: 2, Duration: r.took}}, seen(w, &calls))
		attempts := seen(w, &w.attempts)
		require.Len(t, attempts, 2)
		assert.ErrorContains(t, attempts[0].Err, "connection lost")
		attempts[0].Err = nil
		assert.Equal(t, client.AttemptEvent{Context: ctx, Method: "Log.Get", Server: server, Attempt: 1, Wait: time.Minute, Duration: 10 * time.Second}, attempts[0])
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
