package client_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
)

func TestNewNamesTheBadAddress(t *testing.T) {
	for addr, want := range map[string]string{
		"http://me:pass@host:4646": "RPC port (4647",
		"me:pass@host":             "no user name",
		"host:":                    "port",
		"host:http":                "port",
		"host:0":                   "port",
		"host:65536":               "port",
		":4647":                    "neither a name nor",
		"4647":                     "neither a name nor",
		"10.0.0.256":               "neither a name nor",
		"[::1":                     "neither a name nor",
		"two words":                "neither a name nor",
		"host:4647:4647":           "neither a name nor",
		"a..b":                     "neither a name nor",
	} {
		_, err := client.New(client.Config{Servers: []string{"good", addr}})
		require.ErrorContains(t, err, "Servers[1]", addr)
		assert.ErrorContains(t, err, want, addr)
		assert.NotContains(t, err.Error(), "pass")
	}
	_, err := client.New(client.Config{})
	assert.ErrorContains(t, err, "Servers is empty")
}

func TestNewNamesEveryNegativeField(t *testing.T) {
	checked := 0
	for field := range reflect.TypeFor[client.Config]().Fields() {
		config := client.Config{Servers: []string{"host"}}
		if value := reflect.ValueOf(&config).Elem().FieldByIndex(field.Index); value.CanInt() {
			value.SetInt(-1)
			_, err := client.New(config)
			assert.ErrorContains(t, err, "Config."+field.Name)
			checked++
		}
	}
	assert.Greater(t, checked, 8)
}

func TestEachSpellingOfAnAddressIsDialledAsOne(t *testing.T) {
	for dialect, port := range map[rpc.Dialect]string{rpc.Nomad: "4647", rpc.Consul: "8300"} {
		wiretest.Bubble(t, func(t *testing.T) {
			var mu sync.Mutex
			var dialled []string
			c := open(t, client.Config{
				Dialect: dialect,
				Servers: []string{"Host", " host:" + port + "\n", "[::1]", "::1", "[0:0::1]:" + port, "127.0.0.1:1", "under_score.test."},
				Timeout: time.Millisecond,
				Dial: func(_ context.Context, _, addr string) (net.Conn, error) {
					mu.Lock()
					defer mu.Unlock()
					dialled = append(dialled, addr)
					return nil, errors.New("refused")
				},
			})
			require.Error(t, timed(t.Context(), c, get, getRequest{}).err)
			require.NoError(t, c.Close())

			want := []string{"host:" + port, "[::1]:" + port, "127.0.0.1:1", "under_score.test.:" + port}
			assert.ElementsMatch(t, append(want, want...), dialled, "one pass, and the immediate second")
		})
	}
}

func TestCallNamesTheBadArgument(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		var noContext context.Context
		for want, r := range map[string]result[getReply]{
			"context":      timed(noContext, c, get, getRequest{}),
			"client":       timed(t.Context(), nil, get, getRequest{}),
			"method":       timed[getRequest, getReply](t.Context(), c, nil, getRequest{}),
			"not declared": timed(t.Context(), c, rpc.QueryMethod[getRequest, getReply]{}, getRequest{}),
			"MaxQueryTime": timed(t.Context(), c, get, w.pollFor(-time.Second)),
		} {
			assert.ErrorContains(t, r.err, want)
			assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(r.err))
		}
		assert.Zero(t, w.Stats().Accepted)
	})
}

func TestTheHTTPPortIsNamed(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	_, port, _ := net.SplitHostPort(web.Listener.Addr().String())

	r := timed(t.Context(), open(t, client.Config{Servers: []string{"127.0.0.1:" + port}}), get, getRequest{})

	assert.ErrorContains(t, r.err, "this is an HTTP port; use the RPC port (4647")
	assert.Less(t, r.took, 3*time.Second)
}

func TestAnIncurableFailureIsReportedWhenEveryServerHasAnsweredHoweverSlowly(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		const delay = 1500 * time.Millisecond
		far := wiretest.Serve(t, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 64))
			select {
			case <-time.After(delay):
				_, _ = conn.Write([]byte("HTTP/1.1 400 Bad Request"))
			case <-t.Context().Done():
			}
		})
		r := timed(t.Context(), dialling(t, far, only("a", "b", "c")), get, getRequest{})

		assert.ErrorContains(t, r.err, "a:4647, b:4647, c:4647: malformed message: this is an HTTP port")
		assert.Equal(t, delay+2*250*time.Millisecond, r.took)
	})
}

func TestOneServerInAnotherProtocolIsPassedOver(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ssh := wiretest.Serve(t, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 64))
			_, _ = conn.Write([]byte("SSH-2.0-\x1b[2J\r\n"))
		})
		server := w.Leader()
		withSSH := func(c *client.Config) {
			dial := c.Dial
			c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				if addr == server {
					return dial(ctx, network, addr)
				}
				return ssh.Dial(ctx, network, addr)
			}
		}
		r := timed(t.Context(), w.client(withSSH, only("ssh")), get, getRequest{})
		assert.ErrorContains(t, r.err, `another protocol ("SSH-2.0-\x1b[2J")`)
		assert.Zero(t, r.took)

		w.Kill(server)
		time.AfterFunc(3*time.Second, func() { w.Restart(server) })
		assert.NoError(t, timed(t.Context(), w.client(withSSH, only("ssh", server)), get, getRequest{}).err)
	})
}
