package server_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type next = func(context.Context) error

func intercepting(interceptors ...server.Interceptor) server.Config {
	return server.Config{Interceptors: interceptors}
}

func TestInterceptorsRunInOrderAroundTheHandler(t *testing.T) {
	type pathKey struct{}
	named := func(name string) server.Interceptor {
		return func(ctx context.Context, _ server.CallInfo, next next) error {
			path, _ := ctx.Value(pathKey{}).(string)
			return next(context.WithValue(ctx, pathKey{}, path+name))
		}
	}
	withServer(t, intercepting(named("a"), named("b")), func(t *testing.T, f *fixture) {
		path := rpc.Read[echoRequest, string]("Test.Path")
		server.Handle(f.Server, path, func(ctx context.Context, _ *echoRequest) (*string, error) {
			return new(ctx.Value(pathKey{}).(string)), nil
		})

		reply, err := client.Call(t.Context(), f.client(), path, echoRequest{})

		require.NoError(t, err)
		assert.Equal(t, "ab", *reply)
	})
}

func TestInterceptorsSeeWhatReachesNoHandler(t *testing.T) {
	var mu sync.Mutex
	infos, errs := map[string]server.CallInfo{}, map[string]error{}
	config := intercepting(func(ctx context.Context, call server.CallInfo, next next) error {
		err := next(ctx)
		mu.Lock()
		defer mu.Unlock()
		infos[call.Method], errs[call.Method] = call, err
		return err
	})
	config.MaxCalls, config.MaxRequestBytes = 1, 1000
	withServer(t, config, func(t *testing.T, f *fixture) {
		type wrongRequest struct {
			query.NoWait
			Text []int
		}
		c := f.client()
		for _, test := range []struct {
			info server.CallInfo
			want error
			call func() error
		}{
			{server.CallInfo{Method: "Test.Absent", Kind: rpc.KindRead}, rpc.ErrUnknownMethod, func() error {
				return <-background(t.Context(), c, rpc.Write[echoRequest, string]("Test.Absent"), echoRequest{})
			}},
			{server.CallInfo{Method: feed.Name(), Kind: rpc.KindRead, Stream: true}, rpc.ErrUnknownMethod, func() error {
				for _, err := range subscribe(t.Context(), c) {
					return err
				}
				return nil
			}},
			{server.CallInfo{Method: echo.Name(), Mounted: true}, rpc.ErrMalformed, func() error {
				return <-background(t.Context(), c, rpc.Write[wrongRequest, string](echo.Name()), wrongRequest{Text: []int{1000}})
			}},
			{server.CallInfo{Method: echo.Name(), Mounted: true}, rpc.ErrTooLarge, func() error {
				return <-background(t.Context(), c, echo, echoRequest{Text: strings.Repeat("x", 2000)})
			}},
			{server.CallInfo{Method: echo.Name(), Mounted: true}, rpc.ErrRateLimited, func() error {
				background(t.Context(), c, poll, parkedPoll)
				synctest.Wait()
				return <-background(t.Context(), c, echo, echoRequest{})
			}},
		} {
			assert.ErrorIs(t, test.call(), test.want)
			mu.Lock()
			assert.Equal(t, test.info, infos[test.info.Method])
			assert.ErrorIs(t, errs[test.info.Method], test.want)
			mu.Unlock()
		}
		mu.Lock()
		defer mu.Unlock()
		assert.True(t, infos["Status.Leader"].Status)
	})
}

func TestAnInterceptorCannotMisreportAWrite(t *testing.T) {
	denied := fmt.Errorf("who are you: %w", rpc.ErrPermissionDenied)
	for name, test := range map[string]struct {
		intercept func(context.Context, next) error
		text      string
		outcome   rpc.Outcome
		applied   int
	}{
		"denies":       {func(context.Context, next) error { return denied }, "who are you", rpc.NotApplied, 0},
		"skips":        {func(context.Context, next) error { return nil }, "returned nil", rpc.NotApplied, 0},
		"panics":       {func(context.Context, next) error { panic("boom") }, "panicked", rpc.Unknown, 0},
		"fails late":   {func(ctx context.Context, next next) error { return errors.Join(next(ctx), denied) }, "who are you", rpc.Unknown, 1},
		"refuses late": {func(ctx context.Context, next next) error { return errors.Join(next(ctx), server.ErrBehind) }, "behind", rpc.Unknown, 1},
		"repeats":      {func(ctx context.Context, next next) error { return errors.Join(next(ctx), next(ctx)) }, "twice", rpc.Unknown, 1},
		"hides a fault": {func(ctx context.Context, next next) error {
			_ = next(context.WithValue(ctx, failKey{}, true))
			return nil
		}, "returned nil", rpc.Unknown, 1},
	} {
		t.Run(name, func(t *testing.T) {
			config := intercepting(func(ctx context.Context, _ server.CallInfo, next next) error { return test.intercept(ctx, next) })
			withServer(t, config, func(t *testing.T, f *fixture) {
				applied := 0
				server.Handle(f.Server, add, func(ctx context.Context, _ *addRequest) (*int, error) {
					if applied++; ctx.Value(failKey{}) != nil {
						return nil, errors.New("disk full")
					}
					return &applied, nil
				})

				_, err := client.Call(t.Context(), f.client(), add, addRequest{})

				assert.ErrorContains(t, err, test.text)
				assert.Equal(t, test.outcome, rpc.OutcomeOf(err))
				assert.Equal(t, test.applied, applied)
			})
		})
	}
}

type failKey struct{}

func TestAnInterceptorThatDeniesTheClientsOwnCallsCausesNoMoves(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		var index server.Index
		cluster := clustertest.New(t, clustertest.Config{NewServer: func(context.Context) (*server.Server, error) {
			s, err := server.New(intercepting(func(ctx context.Context, _ server.CallInfo, next next) error {
				if server.MetadataOf(ctx)["tenant"] == "" {
					return rpc.ErrPermissionDenied
				}
				return next(ctx)
			}))
			server.Handle(s, poll, func(ctx context.Context, req *pollRequest) (*pollReply, error) {
				return server.Block(ctx, req.Options, &index, func() (*pollReply, error) { return nil, nil })
			})
			return s, err
		}})
		ctx := client.WithOptions(t.Context(), client.CallOptions{Metadata: map[string]string{"tenant": "a"}})

		require.NoError(t, <-background(ctx, cluster.Client(), poll, parkedPoll))

		assert.Equal(t, 1, cluster.Stats().Accepted)
	})
}

func TestNewRefusesANilInterceptor(t *testing.T) {
	_, err := server.New(intercepting(nil))
	assert.ErrorContains(t, err, "Interceptors[0]")
}

func TestPeerOfNamesEachCaller(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		ca := testcert.NewCA(t)
		own := &tls.Config{Certificates: []tls.Certificate{ca.Issue("service").TLS}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}
		cluster := clustertest.New(t, clustertest.Config{TLS: func() (*tls.Config, error) { return own, nil }})
		clustertest.Handle(cluster, echo, func(ctx context.Context, _ *echoRequest) (*string, error) {
			peer := server.PeerOf(ctx)
			return new(peer.TLS.VerifiedChains[0][0].Subject.CommonName + " at " + peer.Addr.String()), nil
		})

		for _, name := range []string{"agent-1", "agent-2"} {
			theirs := &tls.Config{Certificates: []tls.Certificate{ca.Issue(name).TLS}, RootCAs: ca.Pool(), ServerName: "service"}
			c := cluster.Client(func(c *client.Config) { c.TLS = func() (*tls.Config, error) { return theirs, nil } })
			reply, err := client.Call(t.Context(), c, echo, echoRequest{})
			require.NoError(t, err)
			assert.Contains(t, *reply, name+" at 127.0.0.1:")
		}
		assert.Zero(t, server.PeerOf(t.Context()))
	})
}
