package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

func TestWhatAClientMakesOfAHandlersFailure(t *testing.T) {
	type reply struct{ Updates any }
	fails := func(err error) func() (*reply, error) { return func() (*reply, error) { return nil, err } }
	cases := map[string]struct {
		first   func() (*reply, error) // later calls succeed
		outcome rpc.Outcome
		class   error
		text    string
	}{
		"an error":                    {fails(errors.New("disk full")), rpc.Unknown, nil, "disk full"},
		"an error with no text":       {fails(errors.New("")), rpc.Unknown, nil, ""},
		"a refusal":                   {fails(fmt.Errorf("checking: %w", server.Refuse(errors.New("bad key")))), rpc.NotApplied, nil, "checking: bad key"},
		"a class, with no proof":      {fails(fmt.Errorf("raft: %w", rpc.ErrNoLeader)), rpc.Unknown, rpc.ErrNoLeader, "raft"},
		"a class, refused":            {fails(server.Refuse(rpc.ErrNoLeader)), rpc.Applied, nil, ""},
		"a panic":                     {func() (*reply, error) { panic("boom") }, rpc.Unknown, nil, "panicked"},
		"exactly a product's refusal": {fails(errors.New("No cluster leader")), rpc.Applied, nil, ""},
		"a longer text":               {fails(errors.New("failed to get conn: audit log")), rpc.Unknown, rpc.ErrUnavailable, "audit log"},
		"a longer word":               {fails(errors.New("failed to get connection")), rpc.Unknown, nil, "connection"},
		"a longer text, refused":      {fails(server.Refuse(errors.New("failed to get conn: audit log"))), rpc.Applied, nil, ""},
		"a missing item":              {fails(server.Refuse(rpc.ErrNotFound)), rpc.NotApplied, rpc.ErrNotFound, "not found"},
		"a nil pointer as an error":   {fails((*rpc.Error)(nil)), rpc.Unknown, nil, "panicked"},
		"a reply that cannot be encoded": {
			func() (*reply, error) { return &reply{make(chan int)}, nil }, rpc.Unknown, nil, "Updates",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
				var called atomic.Bool
				server.Handle(f.Server, rpc.Write[echoRequest, reply]("Test.Fail"), func(context.Context, *echoRequest) (*reply, error) {
					if called.Swap(true) {
						return nil, nil
					}
					return c.first()
				})
				cl := f.client()

				_, err := client.Call(t.Context(), cl, rpc.Write[echoRequest, struct{}]("Test.Fail"), echoRequest{})

				assert.Equal(t, c.outcome, rpc.OutcomeOf(err))
				if c.outcome != rpc.Applied {
					assert.ErrorContains(t, err, c.text)
					var answer *rpc.ServerError
					require.ErrorAs(t, err, &answer)
					assert.Equal(t, c.class, answer.Class)
				}
				f.assertEchoes(cl)
			})
		})
	}
}

type panicsWhenEncoded struct{}

func (panicsWhenEncoded) MarshalBinary() ([]byte, error) { panic("password hunter2") }
func (*panicsWhenEncoded) UnmarshalBinary([]byte) error  { return nil }

func TestAPanicsValueIsLoggedAndNotSent(t *testing.T) {
	for _, where := range []string{"handler", "marshaller"} {
		var log strings.Builder
		withServer(t, server.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(t *testing.T, f *fixture) {
			method := rpc.Write[echoRequest, panicsWhenEncoded]("Test.Panic")
			server.Handle(f.Server, method, func(context.Context, *echoRequest) (*panicsWhenEncoded, error) {
				if where == "handler" {
					panic("password hunter2")
				}
				return nil, nil
			})

			_, err := client.Call(t.Context(), f.client(), method, echoRequest{})

			require.ErrorContains(t, err, "panicked")
			assert.NotContains(t, err.Error(), "hunter2", where)
		})
		assert.Contains(t, log.String(), "hunter2", where)
	}
}

func TestAReplyAllocatesByItsOwnSize(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		rows := slices.Repeat([]string{strings.Repeat("x", 1000)}, 16_000)
		server.Handle(f.Server, rpc.Read[echoRequest, []string]("Test.Rows"), func(_ context.Context, req *echoRequest) (*[]string, error) {
			if req.Text == "all" {
				return &rows, nil
			}
			return new(rows[:1]), nil
		})
		c, list := f.client(), rpc.Read[echoRequest, []string]("Test.Rows")
		require.NoError(t, <-background(t.Context(), c, list, echoRequest{Text: "all"}))

		assert.Less(t, observe.Allocated(func() {
			assert.NoError(t, <-background(t.Context(), c, list, echoRequest{}))
		}), int64(1<<20))
	})
}

func TestARequestThatReachesNoHandlerIsNotApplied(t *testing.T) {
	type otherType struct {
		echoRequest
		Text int
	}
	withServer(t, server.Config{MaxRequestBytes: 1 << 20}, func(t *testing.T, f *fixture) {
		c := f.client()
		_, unknown := client.Call(t.Context(), c, rpc.Write[echoRequest, string]("Test.Missing"), echoRequest{})
		_, large := client.Call(t.Context(), c, echo, echoRequest{Text: strings.Repeat("x", 50<<20)})
		_, misfit := client.Call(t.Context(), c, rpc.Write[otherType, string](echo.Name()), otherType{Text: 1})

		for want, err := range map[error]error{rpc.ErrUnknownMethod: unknown, rpc.ErrTooLarge: large, rpc.ErrMalformed: misfit} {
			assert.ErrorIs(t, err, want)
			assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err), err)
		}
		assert.ErrorContains(t, misfit, "Text")
		f.assertEchoes(c)
	})
}

func TestLargeMessagesCrossBothWaysAtOnce(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		c := f.client()
		same := make(chan bool)
		const calls = 20
		for i := range calls {
			go func() {
				text := strings.Repeat(fmt.Sprint(i, " "), 500_000)
				reply, err := client.Call(t.Context(), c, echo, echoRequest{Text: text})
				same <- assert.NoError(t, err) && *reply == text
			}()
		}
		for range calls {
			assert.True(t, <-same)
		}
	})
}

func TestMistakesInSettingUp(t *testing.T) {
	for field, config := range map[string]server.Config{
		"Dialect": {Dialect: 7}, "MaxWait": {MaxWait: -1}, "MaxRequestBytes": {MaxRequestBytes: -1}, "MaxDecodedBytes": {MaxDecodedBytes: -1},
		"MaxConns": {MaxConns: -1}, "MaxCalls": {MaxCalls: -1},
	} {
		_, err := server.New(config)
		assert.ErrorContains(t, err, "Config."+field)
	}
	srv, err := server.New(server.Config{})
	require.NoError(t, err)
	handler := func(context.Context, *echoRequest) (*string, error) { return nil, nil }
	assert.Panics(t, func() { server.Handle(srv, echo, nil) })
	server.Handle(srv, echo, handler)
	assert.Panics(t, func() { server.Handle(srv, echo, handler) })
	assert.NoError(t, server.Refuse(nil))
}
