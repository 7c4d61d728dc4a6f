package server_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

func subscribe(ctx context.Context, c *client.Client) iter.Seq2[client.Message[lookalike], error] {
	return client.Subscribe(ctx, c, feed, client.Subscription[pollRequest, lookalike]{Request: func() pollRequest { return pollRequest{} }})
}

func withMetadata(ctx context.Context, metadata map[string]string) context.Context {
	return client.WithOptions(ctx, client.CallOptions{Metadata: metadata})
}

func TestMetadataReachesItsOwnCallAndNoOther(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		show := rpc.Read[echoRequest, map[string]string]("Test.Show")
		server.Handle(f.Server, show, func(ctx context.Context, _ *echoRequest) (*map[string]string, error) {
			return new(server.MetadataOf(ctx)), nil
		})
		server.HandleStream(f.Server, feed, func(ctx context.Context, _ *pollRequest, send func(*lookalike) error) error {
			return send(&lookalike{server.MetadataOf(ctx)["tenant"]})
		})
		c := f.client()
		given := map[string]string{"tenant": "a", "empty": ""}
		outer := withMetadata(t.Context(), given)
		given["tenant"] = "changed afterwards"
		largest := map[string]string{"k": strings.Repeat("v", 8<<10-17)}

		for _, test := range []struct {
			ctx  context.Context
			want map[string]string
		}{
			{outer, map[string]string{"tenant": "a", "empty": ""}}, // the first call on the connection
			{withMetadata(outer, map[string]string{"tenant": "b", "é": "世"}), map[string]string{"tenant": "b", "empty": "", "é": "世"}},
			{t.Context(), nil},
			{withMetadata(t.Context(), largest), largest},
		} {
			got, err := client.Call(test.ctx, c, show, echoRequest{})
			require.NoError(t, err)
			assert.Equal(t, test.want, *got)
		}
		for message, err := range subscribe(outer, f.client()) {
			require.NoError(t, err)
			assert.Equal(t, "a", message.Frame.Error)
			break
		}

		_, err := client.Call(withMetadata(withMetadata(t.Context(), largest), given), c, echo, echoRequest{})
		assert.ErrorIs(t, err, rpc.ErrTooLarge)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
	})
}

func TestATokenInMetadataIsMaskedInAnError(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		server.Handle(f.Server, add, func(ctx context.Context, _ *addRequest) (*int, error) {
			return nil, fmt.Errorf("cannot use %v", server.MetadataOf(ctx))
		})

		_, err := client.Call(withMetadata(t.Context(), map[string]string{"X-Token": "hunter22", "tenant": "acme"}), f.client(), add, addRequest{})

		assert.ErrorContains(t, err, "acme")
		assert.NotContains(t, err.Error(), "hunter22")
	})
}

func TestTheTimeoutOfOneCallCanBeLongerOrShorter(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		server.Handle(f.Server, add, func(ctx context.Context, _ *addRequest) (*int, error) {
			select {
			case <-time.After(40 * time.Second):
				return nil, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
		c := f.client()
		for timeout, want := range map[time.Duration]time.Duration{0: 15 * time.Second, time.Second: time.Second, time.Minute: 40 * time.Second, -1: 0} {
			start := time.Now()

			_, err := client.Call(client.WithOptions(t.Context(), client.CallOptions{Timeout: timeout}), c, add, addRequest{})

			assert.Equal(t, want, time.Since(start))
			assert.Equal(t, timeout == time.Minute, err == nil, "%v", err)
		}
	})
}

var errNoKey, errReadOnly = rpc.NewCode("no_key"), rpc.NewCode("read_only")

func TestCodesMatchAcrossTheWireAndTextsDoNot(t *testing.T) {
	all := []error{errNoKey, errReadOnly, rpc.ErrConflict, rpc.ErrNoLeader, rpc.ErrUnavailable}
	for name, test := range map[string]struct {
		err     error
		matches []error
		outcome rpc.Outcome
	}{
		"wrapped":          {fmt.Errorf("key a: %w", errNoKey), []error{errNoKey}, rpc.Unknown},
		"refused":          {server.Refuse(rpc.NewCode("no_key")), []error{errNoKey}, rpc.NotApplied},
		"several":          {errors.Join(errNoKey, rpc.ErrConflict, errReadOnly), []error{errNoKey, errReadOnly, rpc.ErrConflict}, rpc.Unknown},
		"only its text":    {errors.New("no_key"), nil, rpc.Unknown},
		"a product's text": {fmt.Errorf("No cluster leader%.0w", errNoKey), []error{errNoKey}, rpc.Unknown},
		"named as a text":  {rpc.NewCode("EOF"), nil, rpc.Unknown},
		"passed on":        {&rpc.Error{Cause: &rpc.ServerError{Message: "gone", Class: errNoKey}}, []error{errNoKey}, rpc.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
				server.Handle(f.Server, add, func(context.Context, *addRequest) (*int, error) { return nil, test.err })
				f.mountFeed(func() error { return test.err })
				c := f.client()

				_, ofCall := client.Call(t.Context(), c, add, addRequest{})
				var ofStream error
				for _, ofStream = range subscribe(t.Context(), c) {
					if ofStream != nil {
						break
					}
				}

				assert.Equal(t, test.outcome, rpc.OutcomeOf(ofCall))
				for _, err := range []error{ofCall, ofStream} {
					var matches []error
					for _, target := range all {
						if errors.Is(err, target) {
							matches = append(matches, target)
						}
					}
					assert.Equal(t, test.matches, matches, "%v", err)
				}
			})
		})
	}
}

func TestNewCodePanicsOnABadName(t *testing.T) {
	for _, name := range []string{"", "two words", "a\nb", "é", strings.Repeat("x", 65)} {
		assert.Panics(t, func() { _ = rpc.NewCode(name) }, "%q", name)
	}
}

func TestAFinishedStreamEndsTheLoop(t *testing.T) {
	for _, frames := range []int{0, 1, 1000} {
		withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
			server.HandleStream(f.Server, feed, func(_ context.Context, _ *pollRequest, send func(*lookalike) error) error {
				for range frames {
					if err := send(&lookalike{"frame"}); err != nil {
						return err
					}
				}
				return server.FinishStream
			})
			got := 0

			for _, err := range subscribe(t.Context(), f.client()) {
				require.NoError(t, err)
				got++
				require.LessOrEqual(t, got, frames, "it was opened again")
			}

			assert.Equal(t, frames, got)
		})
	}
}

func TestAStreamThatLacksAFrameIsNotFinished(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		server.HandleStream(f.Server, rpc.Stream[pollRequest, func()](feed.Name()), func(_ context.Context, _ *pollRequest, send func(*func()) error) error {
			_ = send(new(func() {}))
			return server.FinishStream
		})
		var err error

		for _, err = range subscribe(t.Context(), f.client()) {
			break
		}

		assert.ErrorContains(t, err, "cannot encode")
	})
}
