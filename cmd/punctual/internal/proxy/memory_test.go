package proxy_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/cmd/punctual/internal/proxy"
	"github.com/punctual/punctual/httpapi"
)

// This one is on the real clock: a client that stalls leaves httputil waiting for a mutex, which would stop a synthetic one.
func TestRepliesForSlowClientsAreBoundedAndThoseThatStallAreCutOff(t *testing.T) {
	const clients, size = 4, 100 << 20 // two fit
	var asked, sent atomic.Int64
	agent := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("large") {
			return
		}
		asked.Add(1)
		for range size >> 20 {
			if _, err := rw.Write(mebibyte); err != nil {
				return
			}
		}
		sent.Add(1)
	}))
	t.Cleanup(agent.Close)
	addr := serveOnLoopback(t, agent.URL)
	get := func(query string) int64 {
		reply, err := agent.Client().Get("http://" + addr + "/v1/jobs?" + query)
		require.NoError(t, err)
		defer reply.Body.Close()
		n, err := io.Copy(io.Discard, reply.Body)
		require.NoError(t, err)
		return n
	}

	start := time.Now()
	var first net.Conn
	for i := range int64(clients) {
		conn, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintf(conn, "GET /v1/jobs?large HTTP/1.1\r\nHost: %s\r\n\r\n", addr)
		if i == 0 {
			first = conn
		}
		require.Eventually(t, func() bool { return asked.Load() > i && sent.Load() >= min(i+1, 2) }, time.Minute, time.Millisecond)
	}
	get("small")
	time.Sleep(time.Second)
	if whole := sent.Load(); time.Since(start) < 5*time.Second { // by then, none has been cut off
		assert.EqualValues(t, 2, whole, "it reads up to its bound, and no more")
	}

	assert.EqualValues(t, size, get("large"))
	n, _ := io.Copy(io.Discard, first) // the end may be a reset
	assert.Less(t, n, int64(size), "it was cut off")
	assert.EqualValues(t, clients+1, asked.Load(), "no reply that waited was asked for again")
}

var mebibyte = make([]byte, 1<<20)

func serveOnLoopback(t *testing.T, server string) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address, err := proxy.ParseAddress(listener.Addr().String(), false)
	require.NoError(t, err)
	p, err := proxy.New(proxy.Config{Listen: address, Upstream: httpapi.Config{Servers: []string{server}}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- p.Serve(ctx, listener) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-served)
	})
	return listener.Addr().String()
}
