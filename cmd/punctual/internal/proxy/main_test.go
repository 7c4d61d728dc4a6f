package proxy_test

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/cmd/punctual/internal/proxy"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/wiretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ownHost = "127.0.0.1:8501"

// setup says where the proxy believes that it listens. All connections are in memory.
type setup struct {
	listen, local  string
	hosts, servers []string
}

// world is a proxy and its two agents, a and b.
type world struct {
	t        *testing.T
	front    *wiretest.Listener
	agents   map[string]*http.Server
	stop     func()
	finished chan error

	unreachable atomic.Bool // every dial is refused

	mu       sync.Mutex
	handler  http.HandlerFunc
	requests []seen // all but the transport's own
	log      strings.Builder
}

// seen is a request as an agent got it.
type seen struct {
	*http.Request
	agent, body string
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	inWorldWith(t, setup{}, test)
}

func inWorldWith(t *testing.T, s setup, test func(*testing.T, *world)) {
	t.Helper()
	if s.listen == "" {
		s.listen, s.local = ownHost, ownHost
	}
	if s.servers == nil {
		s.servers = []string{"http://a:1", "http://b:1"}
	}
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, front: wiretest.Listen(t), agents: map[string]*http.Server{}, finished: make(chan error, 1)}
		w.handle(func(http.ResponseWriter, *http.Request) {})
		listeners := map[string]*wiretest.Listener{"a:1": w.startAgent("a"), "b:1": w.startAgent("b")}
		listeners["/run/a"] = listeners["a:1"]
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			if listeners[addr] == nil {
				t.Errorf("the proxy dialled %s, which is not one of its servers", addr)
			} else if !w.unreachable.Load() {
				if conn, err := listeners[addr].Dial(ctx, network, addr); err == nil {
					return conn, nil
				}
			}
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		address, err := proxy.ParseAddress(s.listen, true)
		require.NoError(t, err)
		p, err := proxy.New(proxy.Config{
			Listen: address, Hosts: s.hosts, Upstream: httpapi.Config{Servers: s.servers, Dial: dial},
			Logger: slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug})),
		})
		require.NoError(t, err)

		var listener net.Listener = w.front
		if s.local != "" {
			listener = tcpListener{listener, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(s.local))}
		}
		ctx, stop := context.WithCancel(t.Context())
		w.stop = stop
		go func() {
			defer close(w.finished)
			w.finished <- p.Serve(ctx, listener)
		}()
		t.Cleanup(func() { <-w.finished })
		test(t, w)
	})
}

func (w *world) startAgent(name string) *wiretest.Listener {
	listener := wiretest.Listen(w.t)
	server := &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/v1/status/") || r.URL.Path == "/v1/acl/replication" {
			_, _ = io.WriteString(rw, `"leader:1"`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		w.requests = append(w.requests, seen{r, name, string(body)})
		handler := w.handler
		w.mu.Unlock()
		handler(rw, r)
	})}
	w.agents[name] = server
	go func() { _ = server.Serve(listener) }()
	synctest.Wait() // so that closing the server closes the listener
	w.t.Cleanup(func() { server.Close() })
	return listener
}

func (w *world) handle(handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handler = handler
}

func (w *world) seen() []seen {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) logged() string {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

// exchange is a request on a connection of its own.
type exchange struct {
	t *testing.T
	net.Conn
	reader *bufio.Reader
}

// send writes a request as it is given. It adds the proxy's own Host unless there is one.
func (w *world) send(line, body string, headers ...string) *exchange {
	conn, err := w.front.Dial(w.t.Context(), "", "")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	if !slices.ContainsFunc(headers, func(h string) bool { return strings.HasPrefix(h, "Host:") }) {
		headers = append(headers, "Host: "+ownHost)
	}
	_, err = io.WriteString(conn, line+" HTTP/1.1\r\n"+strings.Join(headers, "\r\n")+"\r\n\r\n"+body)
	require.NoError(w.t, err)
	return &exchange{w.t, conn, bufio.NewReader(conn)}
}

func (w *world) get(target string, headers ...string) (*http.Response, string) {
	return w.send("GET "+target, "", headers...).reply()
}

func (w *world) put(target string, headers ...string) *exchange {
	return w.send("PUT "+target, "value", append(headers, "Content-Length: 5")...)
}

func (x *exchange) header() *http.Response {
	reply, err := http.ReadResponse(x.reader, nil)
	require.NoError(x.t, err)
	return reply
}

func (x *exchange) reply() (*http.Response, string) {
	reply := x.header()
	body, err := io.ReadAll(reply.Body)
	require.NoError(x.t, err)
	return reply, string(body)
}

// tcpListener gives its connections a local address.
type tcpListener struct {
	net.Listener
	local net.Addr
}

func (l tcpListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return tcpConn{conn, l.local}, err
}

type tcpConn struct {
	net.Conn
	local net.Addr
}

func (c tcpConn) LocalAddr() net.Addr { return c.local }

// sleep reports whether the request outlasted d.
func sleep(r *http.Request, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.Context().Done():
		return false
	}
}

// blocking answers "unchanged" after the wait that was asked for.
func blocking(w http.ResponseWriter, r *http.Request) {
	wait, _ := time.ParseDuration(r.URL.Query().Get("wait"))
	sleep(r, cmp.Or(wait, 5*time.Minute))
	w.Header().Set("X-Consul-Index", "7")
}

// ticking streams a line each minute.
func ticking(w http.ResponseWriter, r *http.Request) {
	for ok := true; ok; ok = sleep(r, time.Minute) {
		_, _ = io.WriteString(w, "tick\n")
		w.(http.Flusher).Flush()
	}
}

var upgrade = []string{"Connection: Upgrade", "Upgrade: websocket"}

// echoing accepts an upgrade, and then sends back what it gets.
func echoing(w http.ResponseWriter, _ *http.Request) {
	conn, _, _ := w.(http.Hijacker).Hijack()
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, _ = io.Copy(conn, conn)
}

func hangingUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
