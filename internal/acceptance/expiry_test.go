//go:build unix

package acceptance

import (
	"bytes"
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/child"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

const heldWrites = 100

// itemCount counts the writes that reached the server, and those that began.
var itemCount = rpc.Read[query.NoWait, [2]int32]("Item.Count")

// A write is held on its way for longer than its caller waits. As the control, its caller waits long enough.
func TestHeldWritesExpire(t *testing.T) {
	if addr := os.Getenv(addressVariable); addr != "" {
		serveWrites(t, addr)
		return
	}
	for _, holder := range []string{"proxy", "SIGSTOP"} {
		t.Run(holder, func(t *testing.T) {
			t.Parallel()
			testHeldWrites(t, holder)
		})
	}
}

func testHeldWrites(t *testing.T, holder string) {
	ports, err := child.ReservePorts()
	require.NoError(t, err)
	defer ports.Release()
	port, err := ports.Take()
	require.NoError(t, err)
	addr := child.Loopback(port)
	process := startAgain(t, addr)
	counter := newClient(t, client.Config{Servers: []string{addr}, KeepAlive: time.Minute})
	counts := func() [2]int32 {
		reply, err := client.Call(t.Context(), counter, itemCount, query.NoWait{})
		require.NoError(t, err)
		return *reply
	}
	via, hold, release := addr, func() { assert.NoError(t, process.Freeze()) }, func() { assert.NoError(t, process.Thaw()) }
	if holder == "proxy" {
		p := startProxy(t, addr)
		via, hold, release = p.addr(), p.requests.Lock, p.requests.Unlock
	}

	for _, run := range []struct {
		first bool
		limit time.Duration
		begin int32
	}{{false, 2 * time.Second, 0}, {true, 2 * time.Second, 0}, {true, time.Minute, heldWrites}} {
		before := counts()
		writeWhileHeld(t, via, run.first, run.limit, hold, release)
		require.Eventually(t, func() bool { return counts()[0]-before[0] >= heldWrites }, 20*time.Second, 10*time.Millisecond)
		assert.Equal(t, run.begin, counts()[1]-before[1], "%+v", run)
	}
}

// writeWhileHeld makes each write on a connection of its own, and lets them go after 2 s.
func writeWhileHeld(t *testing.T, addr string, first bool, limit time.Duration, hold, release func()) {
	var arrived atomic.Int32
	var writers sync.WaitGroup
	held := make(chan struct{})
	for range heldWrites {
		c := newClient(t, client.Config{Servers: []string{addr}, KeepAlive: time.Minute, DialTimeout: 10 * time.Second, Timeout: limit,
			Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				return gatedConn{conn, &arrived, held}, err
			},
		})
		writers.Go(func() {
			if !first {
				_, err := client.Call(t.Context(), c, itemCount, query.NoWait{})
				assert.NoError(t, err)
			}
			_, err := client.Call(t.Context(), c, itemPut, putRequest{})
			if limit < time.Minute {
				assert.Equal(t, rpc.Unknown, rpc.OutcomeOf(err), err)
				assert.ErrorContains(t, err, "cannot begin after")
			} else {
				assert.NoError(t, err)
			}
		})
	}
	awaitCount(t, &arrived, heldWrites)
	hold()
	close(held)
	time.Sleep(2 * time.Second)
	if limit < time.Minute {
		writers.Wait()
	}
	release()
	writers.Wait()
}

// gatedConn keeps a write back until the way is held, so that all that comes before it gets through.
type gatedConn struct {
	net.Conn
	arrived *atomic.Int32
	held    <-chan struct{}
}

func (c gatedConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(itemPut.Name())) {
		c.arrived.Add(1)
		<-c.held
	}
	return c.Conn.Write(p)
}

func serveWrites(t *testing.T, addr string) {
	var reached, begun atomic.Int32
	s, err := server.New(server.Config{Interceptors: []server.Interceptor{
		func(ctx context.Context, call server.CallInfo, next func(context.Context) error) error {
			if call.Kind == rpc.KindWrite {
				defer reached.Add(1)
			}
			return next(ctx)
		},
	}})
	require.NoError(t, err)
	server.Handle(s, itemPut, func(context.Context, *putRequest) (*struct{}, error) {
		begun.Add(1)
		return nil, nil
	})
	server.Handle(s, itemCount, func(context.Context, *query.NoWait) (*[2]int32, error) {
		return &[2]int32{reached.Load(), begun.Load()}, nil
	})
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	require.NoError(t, s.Serve(listener))
}
