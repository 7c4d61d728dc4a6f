package server_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type bookRequest struct {
	query.NoWait
	Account string
	Labels  map[string]int
}

var book = rpc.Idempotent[bookRequest, int]("Ledger.Book")

func serviceOf(t *testing.T, mount func(*server.Server)) *clustertest.Cluster {
	return clustertest.New(t, clustertest.Config{Servers: 1, NewServer: func(context.Context) (*server.Server, error) {
		s, err := server.New(server.Config{})
		if err == nil {
			mount(s)
		}
		return s, err
	}})
}

// newLedger applies each request ID once, and lists the accounts of those that it has applied.
func newLedger(t *testing.T) (*client.Client, *[]string) {
	done, booked := map[string]bool{}, new([]string)
	return serviceOf(t, func(s *server.Server) {
		server.Handle(s, book, func(ctx context.Context, req *bookRequest) (*int, error) {
			if id := server.RequestID(ctx); !done[id] {
				done[id], *booked = true, append(*booked, req.Account)
			}
			return nil, nil
		})
	}).Client(), booked
}

func TestAHandlersOwnWritesAreAppliedOnce(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		ledger, booked := newLedger(t)
		accounts, runs := []string{"a", "b", "fee", "fee"}, 0
		front := serviceOf(t, func(s *server.Server) {
			server.Handle(s, book, func(ctx context.Context, req *bookRequest) (*int, error) {
				runs++
				slices.Reverse(accounts) // as concurrent calls would
				for _, account := range accounts {
					if _, err := client.Call(ctx, ledger, book, bookRequest{Account: account, Labels: req.Labels}); err != nil {
						return nil, err
					}
				}
				return nil, nil
			})
		})
		req := bookRequest{Account: "a", Labels: map[string]int{"1": 1, "2": 2, "3": 3, "4": 4, "5": 5, "6": 6, "7": 7, "8": 8, "9": 9}}
		ctx := client.WithOptions(t.Context(), client.CallOptions{RequestID: "order-17"})
		front.LoseReply()

		require.NoError(t, <-background(ctx, front.Client(), book, req))
		require.Equal(t, 2, runs)
		assert.ElementsMatch(t, accounts, *booked)

		require.NoError(t, <-background(ctx, ledger, book, req))
		assert.Len(t, *booked, 4, "the request that was passed on has kept its ID")
		require.NoError(t, <-background(t.Context(), front.Client(), book, req))
		assert.Len(t, *booked, 8, "another request")
	})
}

func TestAChosenRequestIDNamesOneWrite(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		ledger, booked := newLedger(t)
		named := func(id string) context.Context {
			return client.WithOptions(t.Context(), client.CallOptions{RequestID: id})
		}
		ctx := named("order-17")
		for _, ctx := range []context.Context{ctx, ctx, named("order-17")} {
			require.NoError(t, <-background(ctx, ledger, book, bookRequest{Account: "a"}))
		}

		for want, ctx := range map[string]context.Context{"a different write": ctx, "the limit is 64": named(strings.Repeat("x", 65))} {
			err := <-background(ctx, ledger, book, bookRequest{Account: "b"})
			require.ErrorContains(t, err, want)
			assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
		}
		assert.Equal(t, []string{"a"}, *booked)
	})
}

func TestAFailureAfterACommitIsNoRefusal(t *testing.T) {
	var behind server.Index
	for name, afterwards := range map[string]func(context.Context) error{
		"a wait for the replica": func(ctx context.Context) error { return behind.Await(ctx, 9) },
		"another call's refusal": func(context.Context) error { return &rpc.ServerError{Message: "No path to region"} },
	} {
		wiretest.Bubble(t, func(t *testing.T) {
			commits := 0
			c := serviceOf(t, func(s *server.Server) {
				server.Handle(s, echo, func(ctx context.Context, _ *echoRequest) (*string, error) {
					commits++
					return nil, afterwards(ctx)
				})
			}).Client()

			err := <-background(t.Context(), c, echo, echoRequest{})

			assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(err), name)
			assert.Equal(t, 1, commits, name)
		})
	}
}

func TestTheCallerSeesAHandlersTextWithNoMarks(t *testing.T) {
	for _, failure := range []error{server.Refuse(rpc.ErrConflict), rpc.ErrNotFound, errors.New("[refused] by the bank"), errors.New("[error] 5")} {
		withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
			server.Handle(f.Server, book, func(context.Context, *bookRequest) (*int, error) { return nil, failure })

			answer, ok := errors.AsType[*rpc.ServerError](<-background(t.Context(), f.client(), book, bookRequest{}))

			require.True(t, ok)
			assert.Equal(t, failure.Error(), answer.Error())
		})
	}
}
