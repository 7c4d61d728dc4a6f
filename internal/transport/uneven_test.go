package transport

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/rpc"
)

// These tests use the real clock: yamux holds a mutex while it reads a frame, and
// a synctest clock stands still while a goroutine waits for a mutex.

// unevenPipe takes every write at once, and gives the bytes back late and in pieces of random size.
type unevenPipe struct {
	random  *rand.Rand // only Read uses it
	changed signal

	mu   sync.Mutex
	held bytes.Buffer
	err  error // returned once held is empty
}

func newUnevenPipe(seed uint64) *unevenPipe {
	return &unevenPipe{random: rand.New(rand.NewPCG(seed, 0)), changed: newSignal()}
}

func (p *unevenPipe) Write(b []byte) (int, error) {
	defer p.changed.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held.Write(b)
}

func (p *unevenPipe) end(dropHeld bool) {
	defer p.changed.notify()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err = io.EOF; dropHeld {
		p.held.Reset()
	}
}

func (p *unevenPipe) Read(b []byte) (int, error) {
	for {
		if p.random.IntN(8) == 0 {
			time.Sleep(time.Duration(p.random.IntN(200)) * time.Microsecond)
		}
		if p.random.IntN(2) == 0 {
			b = b[:min(len(b), 1+p.random.IntN(2*frameSize))]
		}
		p.mu.Lock()
		n, _ := p.held.Read(b)
		err := p.err
		p.mu.Unlock()
		if n > 0 {
			return n, nil
		} else if err != nil {
			return 0, err
		}
		<-p.changed
	}
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

type yamuxRole = func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)

// unevenWrites stands for a yamux that cuts, joins and delays its writes.
func unevenWrites(role yamuxRole, seed uint64) yamuxRole {
	return func(conn io.ReadWriteCloser, config *yamux.Config) (*yamux.Session, error) {
		pipe := newUnevenPipe(seed)
		go io.Copy(conn, pipe) //nolint:errcheck // the outbox takes everything
		return role(struct {
			io.Reader
			io.Writer
			io.Closer
		}{conn, pipe, closerFunc(func() error { pipe.end(true); return conn.Close() })}, config)
	}
}

// readAhead stands for a yamux that reads on a goroutine of its own, and looks at the bytes later.
func readAhead(role yamuxRole, seed uint64) yamuxRole {
	return func(conn io.ReadWriteCloser, config *yamux.Config) (*yamux.Session, error) {
		pipe := newUnevenPipe(seed)
		go func() {
			_, _ = io.Copy(pipe, conn)
			pipe.end(false)
		}()
		return role(struct {
			io.Reader
			io.Writer
			io.Closer
		}{pipe, conn, closerFunc(func() error { pipe.end(true); return conn.Close() })}, config)
	}
}

// startConn makes one end of a connection, without the opening bytes.
func startConn(t *testing.T, wire net.Conn, isClient bool, role yamuxRole) *Conn {
	spec, err := dialect.Of(rpc.Nomad)
	require.NoError(t, err)
	c := newConn(spec, wire, wire, liveness.Config{KeepAlive: time.Minute, IdleTimeout: time.Hour})
	if isClient {
		c.caller = newCaller(c, 1<<20)
	} else {
		c.callee = &callee{maxStreams: 1000}
	}
	require.NoError(t, c.start(wire, role))
	t.Cleanup(func() {
		c.Close(rpc.ErrClosed)
		c.Wait()
	})
	return c
}

// serveEcho answers every request with its own body.
func serveEcho(c *Conn) {
	for {
		s, err := c.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			defer s.Close()
			for _, err := s.ReadType(); err == nil; {
				var head header.Header
				var body codec.Value
				if head, err = s.ReadHeader(); err != nil {
					return
				}
				if body, err = s.ReadBody(1 << 20); err == nil {
					err = s.Write(append(header.AppendReply(nil, head.Seq, "", ""), lastValue(s, body)...))
				}
			}
		}()
	}
}

func lastValue(s *Stream, value codec.Value) []byte {
	return s.in.buf.Bytes[s.in.start-value.Len() : s.in.start]
}

// echo sends random bytes and checks that they come back. One call in four is
// abandoned instead, so that streams are opened and closed all the time.
func echo(ctx context.Context, c *Conn, random *rand.Rand) error {
	size := random.IntN(200)
	if random.IntN(100) == 0 {
		size += window // so that it needs a window update
	}
	const bin32 = 0xc6
	body := binary.BigEndian.AppendUint32([]byte{bin32}, uint32(size))
	for range size {
		body = append(body, byte(random.Uint32()))
	}

	until := time.Now().Add(time.Hour)
	var x Exchange
	defer x.End()
	if err := x.Begin(ctx, c, []liveness.Mode{liveness.Read, liveness.Write}[random.IntN(2)], until, &liveness.Wait{Until: until, Limit: until}); err != nil {
		return err
	}
	request := x.Request("Echo", nil)
	defer request.Free()
	if err := x.Send(ctx, append(request.Bytes, body...), "", &liveness.Wait{Until: until, Limit: until}); err != nil || random.IntN(4) == 0 {
		return err
	}
	reply, err := x.Receive(ctx, until, until)
	if err == nil && !bytes.Equal(body, lastValue(x.stream, reply.Body)) {
		err = errors.New("the reply differs from the request")
	}
	return err
}

func TestCallsWorkHoweverYamuxDoesItsIO(t *testing.T) {
	both := func(role yamuxRole, seed uint64) yamuxRole { return readAhead(unevenWrites(role, seed), ^seed) }
	for name, change := range map[string]func(yamuxRole, uint64) yamuxRole{
		"uneven writes": unevenWrites,
		"reading ahead": readAhead,
		"both":          both,
		// A session in the server's role numbers its streams 2, 4, 6...
		"other stream ids": func(yamuxRole, uint64) yamuxRole { return yamux.Server },
	} {
		for seed := range uint64(2) {
			t.Run(fmt.Sprintf("%s/seed %d", name, seed), func(t *testing.T) {
				near, far := net.Pipe()
				client := startConn(t, near, true, change(yamux.Client, seed))
				server := startConn(t, far, false, change(yamux.Server, seed+100))
				go serveEcho(server)

				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()
				var callers sync.WaitGroup
				for i := range uint64(200) {
					callers.Go(func() {
						random := rand.New(rand.NewPCG(seed, i))
						for range 5 {
							if !assert.NoError(t, echo(ctx, client, random)) {
								return
							}
						}
					})
				}
				callers.Wait()

				require.NoError(t, client.Err())
				assert.Eventually(t, func() bool {
					idle := len(client.caller.idle)
					return client.session.NumStreams() == idle && server.session.NumStreams() == idle
				}, 10*time.Second, time.Millisecond, "every abandoned stream is closed at both ends")
			})
		}
	}
}

func TestALastReplyCountsWhenYamuxReadsAhead(t *testing.T) {
	for seed := range uint64(100) {
		near, far := net.Pipe()
		c := startConn(t, near, true, readAhead(yamux.Client, seed))
		go peer{far}.serve(func(f frame, _ []byte) {
			if reply := emptyReply(); f.hasBody() {
				_, _ = far.Write(append(frame{kind: kindData, flags: flagACK, stream: f.stream, length: uint32(len(reply))}.append(nil), reply...))
				far.Close()
			}
		})
		_, err := call(t.Context(), c, 1)
		require.NoError(t, err, "seed %d", seed)
	}
}

// The faults that this prevents are too rare to provoke: a race of nanoseconds, and 4 GiB sent on one stream.
func TestYamuxGetsAFINAfterItsDataAndNoWindowGrowth(t *testing.T) {
	c := newConn(nil, nil, nil, liveness.Config{KeepAlive: time.Minute, IdleTimeout: time.Hour})
	c.streams[1] = newStream(c, 1)
	sent := frame{kind: kindWindow, stream: 1, length: 9}.append(nil)
	sent = append(frame{kind: kindData, flags: flagFIN, stream: 1, length: 2}.append(sent), "hi"...)
	in := newInbox(c, bytes.NewReader(sent))

	require.NoError(t, in.fill())

	want := frame{kind: kindWindow, stream: 1}.append(nil)
	want = append(frame{kind: kindData, stream: 1, length: 2}.append(want), "hi"...)
	assert.Equal(t, frame{kind: kindWindow, flags: flagFIN, stream: 1}.append(want), in.ready)
}

func TestAStreamIsOpenedOnceAndBeforeItsData(t *testing.T) {
	for seed := range uint64(20) {
		near, far := net.Pipe()
		c := startConn(t, near, true, unevenWrites(yamux.Client, seed))
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		_, _ = call(cancelled, c, 1)

		require.NoError(t, far.SetReadDeadline(time.Now().Add(10*time.Second)))
		for _, want := range []frame{{kind: kindWindow, flags: flagSYN}, {kind: kindData}, {kind: kindWindow, flags: flagFIN}} {
			got, _, err := peer{far}.read()
			require.NoError(t, err)
			require.Equal(t, want, frame{kind: got.kind, flags: got.flags}, "seed %d", seed)
		}
	}
}
