package server_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/server"
)

// largeValue is a plain Block whose reply has 1 MiB, or is empty for the key "small".
type largeValue struct {
	*fixture
	equal     bool // or else each reply differs
	reads     atomic.Uint64
	encodings atomic.Int32
	calls     sync.WaitGroup
}

func withLargeValue(t *testing.T, test func(*testing.T, *largeValue)) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		v, text := &largeValue{fixture: f}, strings.Repeat("x", 1<<20-100)
		server.Handle(f.Server, getKey, func(ctx context.Context, req *keyRequest) (*keyReply, error) {
			return server.Block(ctx, req.Options, &f.index, func() (*keyReply, error) {
				reply := &keyReply{Value: countedText{text, &v.encodings}}
				if req.Key == "small" {
					reply.Value.text = ""
				} else if !v.equal {
					reply.LastContact = time.Duration(v.reads.Add(1))
				}
				return reply, nil
			})
		})
		_, err := client.Call(t.Context(), f.client(), getKey, keyRequest{})
		require.NoError(t, err)
		v.encodings.Store(0)
		test(t, v)
		v.calls.Wait()
	})
}

// park parks polls on a new connection, which passes on nothing that it reads before reading is closed.
func (v *largeValue) park(polls int, reading <-chan struct{}) {
	var parked atomic.Bool
	c := v.client(func(c *client.Config) {
		c.KeepAlive, c.LeaderCheck = time.Minute, time.Minute
		c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := v.listener.Dial(ctx, network, addr)
			return heldReader{conn, &parked, reading}, err
		}
	})
	for range polls {
		v.calls.Go(func() {
			_, err := client.Call(v.t.Context(), c, getKey, keyRequest{Options: query.Options{MinQueryIndex: 1}})
			assert.NoError(v.t, err)
		})
	}
	synctest.Wait()
	parked.Store(true)
}

type heldReader struct {
	net.Conn
	held    *atomic.Bool
	reading <-chan struct{}
}

func (r heldReader) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	if r.held.Load() {
		<-r.reading
	}
	return n, err
}

func TestLargeRepliesAreEncodedOnlyAsTheyAreSent(t *testing.T) {
	withLargeValue(t, func(t *testing.T, v *largeValue) {
		reading := make(chan struct{})
		for range 100 {
			v.park(1, reading)
		}
		v.index.Next()
		synctest.Wait()
		assert.InDelta(t, 64, v.encodings.Load(), 1)
		v.assertEchoes(v.client())

		close(reading)
		v.calls.Wait()
		assert.EqualValues(t, 100, v.encodings.Load())
	})
}

func TestClientsThatDoNotReadHoldUpNoOtherForLong(t *testing.T) {
	for clients, delay := range map[int]time.Duration{1: 0, 5: 500 * time.Millisecond} {
		withLargeValue(t, func(t *testing.T, v *largeValue) {
			reading := make(chan struct{})
			defer close(reading)
			for range clients {
				v.park(30, reading)
			}
			v.index.Next()
			synctest.Wait()
			start := time.Now()

			_, err := client.Call(t.Context(), v.client(), getKey, keyRequest{})

			require.NoError(t, err)
			assert.Equal(t, delay, time.Since(start))
			time.Sleep(2 * time.Second)
			assert.InDelta(t, 17*clients, v.encodings.Load(), float64(clients), "16 MiB for each connection")
		})
	}
}

func TestSlowClientsHoldUpNoSmallReplyAndTakeBoundedMemory(t *testing.T) {
	for equal, encoded := range map[bool]int{false: 64 + 256, true: 400} {
		withLargeValue(t, func(t *testing.T, v *largeValue) {
			v.equal = equal
			reading := make(chan struct{})
			defer close(reading)
			for range 400 {
				v.park(1, reading)
			}
			before, start := observe.LiveBytes(), time.Now()
			v.index.Next()
			synctest.Wait()

			_, err := client.Call(t.Context(), v.client(), getKey, keyRequest{Key: "small"})

			require.NoError(t, err)
			assert.Zero(t, time.Since(start))
			time.Sleep(10 * time.Second)
			assert.InDelta(t, encoded, v.encodings.Load(), 3)
			if equal {
				assert.Less(t, observe.LiveBytes()-before, int64(100<<20), "equal replies are held once")
			}
		})
	}
}

// slowReader reads 1 MiB a second, and counts it.
type slowReader struct {
	net.Conn
	bytes *atomic.Int64
}

func (r slowReader) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	time.Sleep(time.Duration(n) * time.Second >> 20)
	r.bytes.Add(int64(n))
	return n, err
}

func TestAbandonedRepliesAreNotSent(t *testing.T) {
	withLargeValue(t, func(t *testing.T, v *largeValue) {
		var received atomic.Int64
		c := v.client(func(c *client.Config) {
			c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := v.listener.Dial(ctx, network, addr)
				return slowReader{conn, &received}, err
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for range 100 {
			v.calls.Go(func() { _, _ = client.Call(ctx, c, getKey, keyRequest{}) })
		}
		v.calls.Wait()

		_, err := client.Call(t.Context(), c, getKey, keyRequest{Key: "small"})

		require.NoError(t, err)
		time.Sleep(3 * time.Minute)
		assert.Less(t, received.Load(), int64(5<<20))
		assert.Less(t, v.encodings.Load(), int32(60))
	})
}

func TestAnIdleConnectionKeepsNoLargeBuffer(t *testing.T) {
	const clients = 50
	withLargeValue(t, func(t *testing.T, v *largeValue) {
		reading := make(chan struct{})
		close(reading)
		for range clients {
			v.park(1, reading)
		}
		before := observe.LiveBytes()

		v.index.Next()
		v.calls.Wait()
		time.Sleep(45 * time.Second) // for the server's ping, which is the next thing that is read

		assert.Less(t, (observe.LiveBytes()-before)/clients, int64(16<<10), "for both ends")
	})
}

func TestALargeReplyArrivesOverAVerySlowLink(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		cluster, text := clustertest.New(t, clustertest.Config{Servers: 1}), strings.Repeat("x", 200_000)
		clustertest.Handle(cluster, getKey, func(context.Context, *keyRequest) (*keyReply, error) {
			return &keyReply{Value: countedText{text: text}}, nil
		})
		cluster.Throttle(2000)

		for update, err := range client.Watch(t.Context(), cluster.Client(), getKey, keyRequest{}) {
			require.NoError(t, err)
			assert.Equal(t, text, update.Reply.Value.text)
			break
		}
	})
}
