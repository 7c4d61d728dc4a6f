package transport

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const keepAlive = 3 * time.Second

// peer is the server's end of a connection, which a test plays frame by frame.
type peer struct{ net.Conn }

func (p peer) read() (frame, []byte, error) {
	var head [frameSize]byte
	if _, err := io.ReadFull(p, head[:]); err != nil {
		return frame{}, nil, err
	}
	f := parseFrame(head[:])
	if !f.hasBody() {
		return f, nil, nil
	}
	body := make([]byte, f.length)
	_, err := io.ReadFull(p, body)
	return f, body, err
}

func (p peer) send(f frame) { _, _ = p.Write(f.append(nil)) }

// serve answers pings, and passes every other frame to handle.
func (p peer) serve(handle func(frame, []byte)) {
	for {
		f, body, err := p.read()
		switch {
		case err != nil:
			return
		case f.kind == kindPing && f.flags == flagSYN:
			p.send(frame{kind: kindPing, flags: flagACK, length: f.length})
		default:
			handle(f, body)
		}
	}
}

func (p peer) acknowledge(f frame) {
	if f.flags&flagSYN != 0 {
		p.send(frame{kind: kindWindow, flags: flagACK, stream: f.stream})
	}
}

func emptyReply() []byte { return append(header.AppendReply(nil, 1, "", ""), 0x80) }

// connect dials a peer that has answered the first ping and then does as play says.
func connect(t *testing.T, keepAlive time.Duration, play func(peer)) *Conn {
	listener := wiretest.Serve(t, func(conn net.Conn) {
		if _, err := io.ReadFull(conn, make([]byte, 1+frameSize)); err == nil {
			peer{conn}.send(frame{kind: kindPing, flags: flagACK, length: '\n'})
			play(peer{conn})
		}
	})
	spec, err := dialect.Of(rpc.Nomad)
	require.NoError(t, err)
	dialer := Dialer{Spec: spec, Net: listener.Dial, Timeout: time.Minute, KeepAlive: keepAlive, IdleTimeout: time.Hour, MaxReplyBytes: 1 << 20}
	c, err := dialer.Dial(t.Context(), "", "", time.Minute)
	require.NoError(t, err)
	t.Cleanup(func() {
		c.Close(rpc.ErrClosed)
		c.Wait()
	})
	return c
}

// call makes one exchange with a body of size bytes, and reports whether any of it was sent.
func call(ctx context.Context, c *Conn, size int) (sent bool, err error) {
	until := time.Now().Add(time.Hour)
	var x Exchange
	defer x.End()
	if err := x.Begin(ctx, c, liveness.Read, time.Time{}, &liveness.Wait{Until: until, Limit: until}); err != nil {
		return false, err
	}
	request := x.Request("M", nil)
	defer request.Free()
	request.extend(size)
	if err := x.Send(ctx, request.Bytes, "", &liveness.Wait{Until: until, Limit: until}); err != nil {
		return x.Sent(), err
	}
	_, err = x.Receive(ctx, until, until)
	return x.Sent(), err
}
