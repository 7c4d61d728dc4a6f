package server_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// rawConn has sent the mode byte, and nothing else.
func (f *fixture) rawConn() net.Conn {
	conn, err := f.listener.Dial(f.t.Context(), "", "")
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	_, err = conn.Write([]byte{0x06})
	require.NoError(f.t, err)
	return conn
}

func (f *fixture) rawClient() *yamux.Session {
	config := yamux.DefaultConfig()
	config.LogOutput, config.EnableKeepAlive, config.StreamOpenTimeout = io.Discard, false, 0
	session, err := yamux.Client(f.rawConn(), config)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { session.Close() })
	return session
}

func echoHeader() []byte { return header.AppendRequest([]byte{0x01}, 1, echo.Name()) }

// exchange writes parts, and returns the first bytes that come back.
func exchange(t *testing.T, stream *yamux.Stream, parts ...[]byte) string {
	_, err := stream.Write(slices.Concat(parts...))
	require.NoError(t, err)
	answer := make([]byte, 1024)
	n, _ := stream.Read(answer)
	return string(answer[:n])
}

func TestBadBytesFailTheirOwnCallAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		parts [][]byte
		want  string
	}{
		"a header that is no map":    {[][]byte{{0x01, 0x07}}, "[refused] [malformed]"},
		"a header that claims 4 GiB": {[][]byte{{0x01, 0xdb, 0xff, 0xff, 0xff, 0xff}}, "[refused] [too large]"},
		"a body that claims 4 GiB":   {[][]byte{echoHeader(), {0xdd, 0xff, 0xff, 0xff, 0xff}}, "[refused] [too large]"},
		"endless nesting":            {[][]byte{echoHeader(), bytes.Repeat([]byte{0x91}, 100_000)}, "[refused] [too large]"},
		"not msgpack":                {[][]byte{echoHeader(), {0xc1}}, "[refused] [malformed]"},
		"an unknown type of stream":  {[][]byte{{0x42}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
				raw, start := f.rawClient(), time.Now()
				bad, err := raw.OpenStream()
				require.NoError(t, err)

				var answer string
				assert.Less(t, observe.Allocated(func() { answer = exchange(t, bad, c.parts...) }), int64(4<<20))

				assert.Contains(t, answer, c.want)
				assert.Zero(t, time.Since(start))
				good, err := raw.OpenStream()
				require.NoError(t, err)
				assert.Contains(t, exchange(t, good, echoHeader(), []byte("\x81\xa4Text\xa2hi")), "\xa2hi")
			})
		})
	}
}

func TestRandomFramesHarmNoOtherClient(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		c := f.client()
		parked := background(t.Context(), c, poll, parkedPoll)
		random := rand.New(rand.NewPCG(1, 2))
		request := append(echoHeader(), 0x80)
		for range 500 {
			conn := f.rawConn()
			go io.Copy(io.Discard, conn) //nolint:errcheck // it ends with the connection
			for range 30 {
				kind, size := byte(random.IntN(2)), random.IntN(len(request)+1)
				flags := []byte{0, 0, 0, 1, 1, 2, 4, 8, byte(random.IntN(16))}[random.IntN(9)]
				frame := []byte{0, kind, 0, flags, 0, 0, 0, byte(random.IntN(40)), 0, 0, 0, byte(size)}
				if kind == 0 {
					frame = append(frame, request[:size]...)
				}
				if random.IntN(20) == 0 {
					frame[random.IntN(len(frame))] = byte(random.Uint32())
				}
				if _, err := conn.Write(frame); err != nil {
					break
				}
			}
			conn.Close()
		}
		f.index.Next()
		assert.NoError(t, <-parked)
	})
}

func TestAClientThatStopsIsNotWaitedForForEver(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		endsAfter := func(r io.Reader) time.Duration {
			start := time.Now()
			_, _ = io.Copy(io.Discard, r)
			return time.Since(start)
		}
		mute, err := f.listener.Dial(t.Context(), "", "")
		require.NoError(t, err)
		assert.Equal(t, 10*time.Second, endsAfter(mute), "before the mode byte")
		assert.Equal(t, time.Minute, endsAfter(f.rawConn()), "deaf to pings")

		halfway, err := f.rawClient().OpenStream()
		require.NoError(t, err)
		_, err = halfway.Write(echoHeader())
		require.NoError(t, err)
		assert.Equal(t, 30*time.Second, endsAfter(halfway), "in the middle of a request")
	})
}

func TestCallsPastMaxCallsAreRefusedAndRetried(t *testing.T) {
	withServer(t, server.Config{MaxCalls: 3}, func(t *testing.T, f *fixture) {
		c := f.client()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 3 {
			background(ctx, c, poll, parkedPoll)
		}
		synctest.Wait()

		err := <-background(t.Context(), c, echo, echoRequest{})
		assert.ErrorIs(t, err, rpc.ErrRateLimited)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))

		time.AfterFunc(3*time.Second, cancel)
		f.assertEchoes(c)
	})
}

func TestAFullServerAnswersStatusCalls(t *testing.T) {
	for dialect, regions := range map[rpc.Dialect]string{rpc.Nomad: "Region.List", rpc.Consul: "Catalog.ListDatacenters"} {
		withServer(t, server.Config{Dialect: dialect, MaxCalls: 1}, func(t *testing.T, f *fixture) {
			c := f.client(func(config *client.Config) { config.Dialect = dialect })
			background(t.Context(), c, poll, parkedPoll)
			synctest.Wait()

			for _, name := range []string{"Status.Leader", "Status.Peers", "Status.Ping", regions, "Status.Members"} {
				method := rpc.Read[echoRequest, string](name)
				server.Handle(f.Server, method, func(context.Context, *echoRequest) (*string, error) { return new("server"), nil })
				if err := <-background(t.Context(), c, method, echoRequest{}); name == "Status.Members" {
					assert.ErrorIs(t, err, rpc.ErrRateLimited)
				} else {
					assert.NoError(t, err, name)
				}
			}
		})
	}
}

func TestStatusCallsAreBoundedForEachConnection(t *testing.T) {
	withServer(t, server.Config{MaxCalls: 3}, func(t *testing.T, f *fixture) {
		ping := rpc.Read[echoRequest, string]("Status.Ping")
		server.Handle(f.Server, ping, func(ctx context.Context, req *echoRequest) (*string, error) {
			if req.Text == "hang" {
				f.parked.Add(1)
				<-ctx.Done()
			}
			return nil, nil
		})
		greedy := f.client()
		for range 100 {
			background(t.Context(), greedy, ping, echoRequest{Text: "hang"})
		}
		synctest.Wait()

		assert.EqualValues(t, 16+3, f.parked.Load())
		assert.NoError(t, <-background(t.Context(), f.client(), ping, echoRequest{}))
	})
}

func TestConnectionsPastMaxConnsAreClosed(t *testing.T) {
	withServer(t, server.Config{MaxConns: 1}, func(t *testing.T, f *fixture) {
		first, second := f.client(), f.client()
		f.assertEchoes(first)

		_, err := client.Call(t.Context(), second, echo, echoRequest{})
		assert.ErrorContains(t, err, "too many connections")

		first.Close()
		f.assertEchoes(second)
	})
}

func TestAClientThatHoardsStreamsLosesItsConnection(t *testing.T) {
	withServer(t, server.Config{MaxCalls: 10}, func(t *testing.T, f *fixture) {
		raw, opened := f.rawClient(), 0
		for ; opened < 20_000; opened++ {
			if _, err := raw.OpenStream(); err != nil {
				break
			}
		}
		assert.Less(t, opened, 10_000)
		f.assertEchoes(f.client())
	})
}

func TestTheLimitOnDecodedSizeCanBeRaisedOnBothSides(t *testing.T) {
	type row struct {
		Padding [1 << 20]byte `codec:"-"`
	}
	type rows struct {
		query.NoWait
		Rows []row
	}
	type fewBytes struct {
		query.NoWait
		Rows []struct{}
	}
	const name, raised = "Test.Rows", 80 << 20
	sparse := fewBytes{Rows: make([]struct{}, 70)} // 70 MiB as rows
	for _, limit := range []int{0, raised} {
		withServer(t, server.Config{MaxDecodedBytes: limit}, func(t *testing.T, f *fixture) {
			server.Handle(f.Server, rpc.Read[rows, fewBytes](name), func(context.Context, *rows) (*fewBytes, error) { return &sparse, nil })
			server.HandleStream(f.Server, rpc.Stream[fewBytes, fewBytes](name), func(_ context.Context, _ *fewBytes, send func(*fewBytes) error) error {
				return send(&sparse)
			})
			c := f.client(func(config *client.Config) { config.MaxDecodedBytes = limit })

			_, request := client.Call(t.Context(), c, rpc.Read[fewBytes, fewBytes](name), sparse)
			_, reply := client.Call(t.Context(), c, rpc.Read[fewBytes, rows](name), fewBytes{})
			var frame error
			sub := client.Subscription[fewBytes, rows]{Request: func() fewBytes { return fewBytes{} }}
			for _, frame = range client.Subscribe(t.Context(), c, rpc.Stream[fewBytes, rows](name), sub) {
				break
			}

			if limit == raised {
				assert.NoError(t, errors.Join(request, reply, frame))
				return
			}
			for err, side := range map[error]string{request: "server", reply: "client", frame: "client"} {
				assert.ErrorIs(t, err, rpc.ErrTooLarge)
				assert.ErrorContains(t, err, side+".Config.MaxDecodedBytes")
			}
		})
	}
}
