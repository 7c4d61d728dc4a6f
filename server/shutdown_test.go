package server_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

var slowWrite = rpc.Write[echoRequest, string]("Test.Slow")

func (f *fixture) mountSlowWrite() {
	server.Handle(f.Server, slowWrite, func(ctx context.Context, _ *echoRequest) (*string, error) {
		select {
		case <-time.After(8 * time.Second):
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

func TestShutdownReleasesPollsAndLetsWritesFinish(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		f.mountSlowWrite()
		c := f.client()
		background(t.Context(), c, poll, parkedPoll)
		write := background(t.Context(), c, slowWrite, echoRequest{})
		synctest.Wait()
		start := time.Now()
		time.AfterFunc(time.Millisecond, func() { assert.Zero(t, f.parked.Load()) })

		require.NoError(t, f.Shutdown(t.Context()))

		assert.Equal(t, 8*time.Second, time.Since(start))
		assert.NoError(t, <-write)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(<-background(t.Context(), c, echo, echoRequest{})))
	})
}

func TestShutdownCutsConnectionsWhenItsContextEnds(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		f.mountSlowWrite()
		write := background(t.Context(), f.client(), slowWrite, echoRequest{})
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		assert.ErrorIs(t, f.Shutdown(ctx), context.DeadlineExceeded)
		assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(<-write))
	})
}

func TestAWriteThatCrossesAShutdownIsRefused(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		raw := f.rawClient()
		stream, err := raw.OpenStream()
		require.NoError(t, err)
		synctest.Wait()
		start := time.Now()
		ended := make(chan error)
		go func() { ended <- f.Shutdown(t.Context()) }()
		synctest.Wait()

		assert.Contains(t, exchange(t, stream, echoHeader(), []byte{0x80}), "[refused] [unavailable]")
		assert.NoError(t, <-ended)
		assert.Less(t, time.Since(start), 2*time.Second, "a client that does not leave is not waited for")
	})
}
