//go:build unix

package acceptance

import (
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

// With this variable set to a server's address, a test runs as the process that gets SIGSTOP.
const addressVariable = "PUNCTUAL_TEST_ADDRESS"

type (
	pollRequest struct{ query.Options }
	pollReply   struct{ query.Meta }
	putRequest  struct{ query.NoWait }
)

var (
	itemPoll = rpc.Query[pollRequest, pollReply]("Item.Poll")
	itemPut  = rpc.Write[putRequest, struct{}]("Item.Put")
)

func TestPollsSurviveAPausePastGrace(t *testing.T) {
	const polls, wait, grace = 200, time.Second, 500 * time.Millisecond
	if addr := os.Getenv(addressVariable); addr != "" {
		c := newClient(t, client.Config{Servers: []string{addr}, Grace: grace})
		concurrently(polls, func() {
			_, err := client.Call(t.Context(), c, itemPoll, pollRequest{query.Options{MinQueryIndex: 1, MaxQueryTime: wait}})
			assert.NoError(t, err)
		})
		return
	}

	s := startServer(t)
	var index server.Index
	var parked atomic.Int32
	server.Handle(s.Server, itemPoll, func(ctx context.Context, req *pollRequest) (*pollReply, error) {
		parked.Add(1)
		return server.Block(ctx, req.Options, &index, func() (*pollReply, error) { return &pollReply{}, nil })
	})
	p := startAgain(t, s.addr.String())
	awaitCount(t, &parked, polls)

	require.NoError(t, p.Freeze())
	time.Sleep(wait + 2*grace)
	require.NoError(t, p.Thaw())

	assertPasses(t, p)
}

// A write is in flight on each connection, because one with only reads would be kept even if it were silent.
func TestConnectionsSurviveAPauseWithAPingOut(t *testing.T) {
	t.Parallel()
	const clients, keepAlive, pause = 40, 1500 * time.Millisecond, 2 * time.Second
	if addr := os.Getenv(addressVariable); addr != "" {
		concurrently(clients, func() {
			_, err := client.Call(t.Context(), newClient(t, client.Config{Servers: []string{addr}, KeepAlive: keepAlive}), itemPut, putRequest{})
			assert.NoError(t, err)
		})
		return
	}

	s := startServer(t)
	var writes atomic.Int32
	finishing, finish := context.WithCancel(t.Context())
	defer finish()
	server.Handle(s.Server, itemPut, func(context.Context, *putRequest) (*struct{}, error) {
		writes.Add(1)
		<-finishing.Done()
		return &struct{}{}, nil
	})
	p := startAgain(t, s.addr.String())
	awaitCount(t, &writes, clients)
	time.Sleep(keepAlive / 6) // from here on, the server sends only the answers to pings

	func() {
		s.output.Lock()
		defer s.output.Unlock()
		awaitCount(t, &s.sending, clients)
		require.NoError(t, p.Freeze())
		time.Sleep(100 * time.Millisecond) // a signal takes effect a moment later
	}()
	time.Sleep(pause)
	require.NoError(t, p.Thaw())
	time.Sleep(keepAlive / 3)
	finish()

	assertPasses(t, p)
}

func concurrently(n int, f func()) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(f)
	}
	wg.Wait()
}

func awaitCount(t *testing.T, count *atomic.Int32, want int32) {
	t.Helper()
	require.Eventually(t, func() bool { return count.Load() >= want }, 20*time.Second, time.Millisecond)
}

// startAgain runs the test again, in a process of its own.
func startAgain(t *testing.T, serverAddr string) child.Program {
	return child.ForTest(t, append(os.Environ(), addressVariable+"="+serverAddr), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
}

func assertPasses(t *testing.T, p child.Program) {
	t.Helper()
	require.Eventually(t, func() bool { return p.Status() != "" }, 30*time.Second, 10*time.Millisecond)
	assert.Equal(t, "exit status 0", p.Status())
}

// A heldServer sends nothing while its output is locked.
type heldServer struct {
	*server.Server
	addr    net.Addr
	output  sync.RWMutex
	sending atomic.Int32 // connections that have something to send
}

func startServer(t *testing.T) *heldServer {
	srv, err := server.New(server.Config{})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &heldServer{Server: srv, addr: listener.Addr()}
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, srv.Serve(heldListener{listener, s})) })
	t.Cleanup(func() {
		assert.NoError(t, srv.Close())
		serving.Wait()
	})
	return s
}

type heldListener struct {
	net.Listener
	server *heldServer
}

func (l heldListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return heldConn{conn, l.server}, nil
}

type heldConn struct {
	net.Conn
	server *heldServer
}

func (c heldConn) Write(p []byte) (int, error) {
	c.server.sending.Add(1)
	defer c.server.sending.Add(-1)
	c.server.output.RLock()
	defer c.server.output.RUnlock()
	return c.Conn.Write(p)
}

// A process that is short of CPU can run its timers long before its readers. As the control, the socket is hidden.
func TestBytesThatWaitToBeReadShowThatTheServerIsAlive(t *testing.T) {
	t.Parallel()
	const keepAlive = time.Second
	s := startServer(t)
	server.Handle(s.Server, itemPut, func(context.Context, *putRequest) (*struct{}, error) { return nil, nil })
	for _, control := range []bool{false, true} {
		var reading sync.RWMutex
		c := newClient(t, client.Config{Servers: []string{s.addr.String()}, KeepAlive: keepAlive,
			Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				if err != nil {
					return nil, err
				}
				if conn = (lateReader{conn.(*net.TCPConn), &reading}); control {
					conn = struct{ net.Conn }{conn}
				}
				return conn, nil
			},
		})
		_, err := client.Call(t.Context(), c, itemPut, putRequest{})
		require.NoError(t, err)
		reading.Lock()
		time.AfterFunc(3*keepAlive, reading.Unlock)

		for range 2 { // a read that had begun may still take the first reply
			if _, err = client.Call(t.Context(), c, itemPut, putRequest{}); err != nil {
				break
			}
		}

		assert.Equal(t, control, err != nil, err)
	}
}

type lateReader struct {
	*net.TCPConn
	reading *sync.RWMutex
}

func (r lateReader) Read(p []byte) (int, error) {
	r.reading.RLock()
	r.reading.RUnlock() //nolint:staticcheck // it only waits
	return r.TCPConn.Read(p)
}
