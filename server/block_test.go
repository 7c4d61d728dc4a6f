package server_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/server"
)

func TestBlockWaitsForItsTimeAndUpToASixteenthMore(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{16 * time.Second: 16 * time.Second, 0: 5 * time.Minute, -1: 5 * time.Minute, time.Hour: 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			var index server.Index
			var took []time.Duration
			for range 200 {
				start := time.Now()
				reply, err := server.Block(t.Context(), query.Options{MinQueryIndex: 1, MaxQueryTime: asked}, &index, func() (*pollReply, error) { return nil, nil })
				require.NoError(t, err)
				require.EqualValues(t, 1, reply.Index)
				took = append(took, time.Since(start))
			}
			assert.GreaterOrEqual(t, slices.Min(took), want)
			assert.LessOrEqual(t, slices.Max(took), want+want/16)
			assert.Greater(t, slices.Max(took)-slices.Min(took), want/32)
		})
	}
}

func TestBlockSleepsThroughChangesToOtherItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all, item server.Index
		time.AfterFunc(time.Second, func() { all.Next() })
		time.AfterFunc(2*time.Second, func() { item.Set(3); all.Next() })
		start := time.Now()

		reply, err := server.Block(t.Context(), parkedPoll.Options, &all, func() (*pollReply, error) {
			return &pollReply{query.Meta{Index: item.Load()}}, nil
		})

		require.NoError(t, err)
		assert.EqualValues(t, 3, reply.Index)
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestBlockMissesNoWriteThatLandsDuringARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var index server.Index
		start := time.Now()
		reply, err := server.Block(t.Context(), parkedPoll.Options, &index, func() (*pollReply, error) {
			if index.Load() == 1 {
				index.Next()
			}
			return nil, nil
		})
		require.NoError(t, err)
		assert.EqualValues(t, 2, reply.Index)
		assert.Zero(t, time.Since(start))
	})
}

func TestMaxWaitCapsEachAttempt(t *testing.T) {
	withServer(t, server.Config{MaxWait: 10 * time.Second}, func(t *testing.T, f *fixture) {
		attempts := 0
		c := f.client(func(c *client.Config) { c.Hooks.Attempt = func(client.AttemptEvent) { attempts++ } })
		_, err := client.Call(t.Context(), c, poll, parkedPoll)
		require.NoError(t, err)
		assert.InDelta(t, 30, attempts, 3)
	})
}

func TestAPollIsReleasedWhenItsClientGoes(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		c := f.client()
		ctx, cancel := context.WithCancel(t.Context())
		background(ctx, c, poll, parkedPoll)
		background(t.Context(), c, poll, parkedPoll)
		parked := func() int32 { synctest.Wait(); return f.parked.Load() }

		assert.EqualValues(t, 2, parked())
		cancel()
		assert.EqualValues(t, 1, parked())
		c.Close()
		assert.Zero(t, parked())
	})
}
