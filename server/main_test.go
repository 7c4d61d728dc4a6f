package server_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type pollRequest struct{ query.Options }

type pollReply struct{ query.Meta }

type echoRequest struct {
	query.NoWait
	Text string
}

var (
	poll = rpc.Query[pollRequest, pollReply]("Test.Poll")
	echo = rpc.Write[echoRequest, string]("Test.Echo")
)

// fixture is a server in memory with poll and echo mounted.
type fixture struct {
	*server.Server
	t        *testing.T
	listener *wiretest.Listener
	index    server.Index
	parked   atomic.Int32
}

func withServer(t *testing.T, config server.Config, test func(*testing.T, *fixture)) {
	t.Helper()
	wiretest.Bubble(t, func(t *testing.T) {
		srv, err := server.New(config)
		require.NoError(t, err)
		f := &fixture{Server: srv, t: t, listener: wiretest.Listen(t)}
		server.Handle(srv, echo, func(_ context.Context, req *echoRequest) (*string, error) { return &req.Text, nil })
		server.Handle(srv, poll, func(ctx context.Context, req *pollRequest) (*pollReply, error) {
			f.parked.Add(1)
			defer f.parked.Add(-1)
			return server.Block(ctx, req.Options, &f.index, func() (*pollReply, error) { return nil, nil })
		})
		served := make(chan error)
		go func() { served <- srv.Serve(f.listener) }()
		t.Cleanup(func() {
			assert.NoError(t, srv.Close())
			assert.NoError(t, <-served)
		})
		test(t, f)
	})
}

func (f *fixture) client(adjust ...func(*client.Config)) *client.Client {
	config := client.Config{Servers: []string{"server"}, Dial: f.listener.Dial}
	for _, apply := range adjust {
		apply(&config)
	}
	c, err := client.New(config)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { c.Close() })
	return c
}

// background starts a call, whose error the channel gives.
func background[Req, Reply any](ctx context.Context, c *client.Client, m rpc.Method[Req, Reply], req Req) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := client.Call(ctx, c, m, req)
		ended <- err
	}()
	return ended
}

func (f *fixture) assertEchoes(c *client.Client) {
	f.t.Helper()
	reply, err := client.Call(f.t.Context(), c, echo, echoRequest{Text: "hello"})
	require.NoError(f.t, err)
	assert.Equal(f.t, "hello", *reply)
}

var parkedPoll = pollRequest{query.Options{MinQueryIndex: 1}}
