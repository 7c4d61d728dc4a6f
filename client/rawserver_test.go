package client_test

import (
	"bufio"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/rig/wiretest"
)

// rawServer is plain yamux and go-msgpack, with none of package server's manners.
// It is for what clustertest cannot do: send wrong bytes, and ignore a client that has gone.
type rawServer struct {
	*wiretest.Listener
	conns   atomic.Int32 // ever accepted
	opened  atomic.Int32 // streams, ever
	streams atomic.Int32 // open now
}

// rawCall is one request. Its handler writes the reply's bytes itself.
type rawCall struct {
	*yamux.Stream
	seq   uint64
	index uint64
	wait  time.Duration
	token string
	base  uint64
}

var rawHandle = &msgpack.MsgpackHandle{}

func newRawServer(t *testing.T, handle func(*rawCall)) *rawServer {
	s := &rawServer{}
	s.Listener = wiretest.Serve(t, func(conn net.Conn) { s.serve(conn, handle) })
	return s
}

func (s *rawServer) serve(conn net.Conn, handle func(*rawCall)) {
	s.conns.Add(1)
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return
	}
	config := yamux.DefaultConfig()
	config.LogOutput, config.EnableKeepAlive, config.StreamCloseTimeout, config.ConnectionWriteTimeout = io.Discard, false, 0, time.Hour
	session, err := yamux.Server(conn, config)
	if err != nil {
		return
	}
	defer session.Close()
	var streams sync.WaitGroup
	defer streams.Wait()
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		if _, err := stream.Read(make([]byte, 1)); err != nil {
			return // as Nomad does, on a stream that is left empty
		}
		s.opened.Add(1)
		s.streams.Add(1)
		streams.Go(func() {
			defer s.streams.Add(-1)
			defer stream.Close()
			serveRawStream(stream, handle)
		})
	}
}

func serveRawStream(stream *yamux.Stream, handle func(*rawCall)) {
	decoder := msgpack.NewDecoder(bufio.NewReaderSize(stream, 256), rawHandle)
	for {
		var head struct {
			Seq, Base     uint64
			ServiceMethod string
		}
		var req getRequest
		if decoder.Decode(&head) != nil || decoder.Decode(&req) != nil {
			return
		}
		call := &rawCall{stream, head.Seq, req.MinQueryIndex, req.MaxQueryTime, req.AuthToken, head.Base}
		if head.ServiceMethod == "Status.Leader" {
			call.fail("rpc: can't find service Status.Leader")
			return
		}
		handle(call)
	}
}

func (c *rawCall) header() []byte { return header.AppendReply(nil, c.seq, get.Name(), "") }

func (c *rawCall) fail(text string) {
	_, _ = c.Write(append(header.AppendReply(nil, c.seq, "", text), 0x80))
}

// send writes a good header, and then body.
func (c *rawCall) send(body ...byte) { _, _ = c.Write(append(c.header(), body...)) }

func (c *rawCall) reply(fields map[string]any) { c.send(encoded(fields)...) }

func encoded(value any) (body []byte) {
	msgpack.NewEncoderBytes(&body, rawHandle).MustEncode(value)
	return body
}

// parkThenReply says "unchanged" when the wait ends. Like Nomad, it lets go early only with the connection.
func (c *rawCall) parkThenReply() {
	timer := time.NewTimer(c.wait)
	defer timer.Stop()
	select {
	case <-timer.C:
		c.reply(map[string]any{"Index": 2})
	case <-c.Session().CloseChan():
	}
}

func (c *rawCall) awaitClose() { _, _ = io.Copy(io.Discard, c) }

// dialling returns a client whose every dial reaches l.
func dialling(t *testing.T, l *wiretest.Listener, adjust ...func(*client.Config)) *client.Client {
	config := client.Config{Servers: []string{"server"}, Dial: l.Dial}
	for _, f := range adjust {
		f(&config)
	}
	return open(t, config)
}

func open(t *testing.T, config client.Config) *client.Client {
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}
