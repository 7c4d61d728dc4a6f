package httpapi_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/wiretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The defaults of httpapi.Config.
const (
	slack     = 50 * time.Millisecond
	grace     = 15 * time.Second
	timeout   = 15 * time.Second
	keepAlive = 3 * time.Second
)

// world is three agents, a, b and c, that serve one value on every path.
type world struct {
	t       *testing.T
	a, b, c *agent

	mu       sync.Mutex
	index    uint64
	leader   string
	ownWait  time.Duration // of a poll that names none
	changed  chan struct{}
	requests []seen // all but the transport's own
	dials    []string
}

// seen is a request as an agent got it.
type seen struct {
	*http.Request
	agent, body string
	at          time.Time
}

// agent's fields are guarded by the world's mutex.
type agent struct {
	*world
	name     string
	listener *wiretest.Listener
	conns    map[*agentConn]struct{}
	dead     bool
	thawed   chan struct{} // nil unless it is frozen
	maxConns int
	refusal  string // what it sends before it hangs up at its limit
	refused  int
	// keepsPolls has it hold a poll whose client has gone, as real servers do.
	keepsPolls bool
	gone       chan struct{} // closed when the test ends
	peers      string        // as JSON, if they are not the usual ones
	acls       bool
	// handler, if set, comes first. It reports whether it has answered.
	handler func(http.ResponseWriter, *http.Request) bool
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	wiretest.Bubble(t, func(t *testing.T) {
		w := &world{t: t, index: 10, leader: "leader:1", ownWait: 5 * time.Minute, changed: make(chan struct{})}
		w.a, w.b, w.c = w.start("a"), w.start("b"), w.start("c")
		test(t, w)
	})
}

func (w *world) start(name string) *agent {
	a := &agent{world: w, name: name, listener: wiretest.Listen(w.t), conns: map[*agentConn]struct{}{}, gone: make(chan struct{})}
	server := &http.Server{Handler: a, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(agentListener{a.listener, a}) }()
	w.t.Cleanup(func() { a.kill(); close(a.gone); server.Close() })
	return a
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) write() {
	w.locked(func() {
		w.index++
		close(w.changed)
		w.changed = make(chan struct{})
	})
}

func (w *world) seen() (requests []seen) {
	synctest.Wait()
	w.locked(func() { requests = slices.Clone(w.requests) })
	return requests
}

// polls are the requests that had an index. That leaves out the repeats of rule 14.
func (w *world) polls() []seen {
	return slices.DeleteFunc(w.seen(), func(r seen) bool { return !r.URL.Query().Has("index") })
}

// agentsAsked is the agent of each request so far, such as "aab".
func (w *world) agentsAsked() (names string) {
	for _, r := range w.seen() {
		names += r.agent
	}
	return names
}

func (w *world) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	var target *agent
	w.locked(func() {
		w.dials = append(w.dials, network+" "+addr)
		for _, a := range []*agent{w.a, w.b, w.c} {
			if (addr == a.name+":1" || addr == "/run/"+a.name) && !a.dead {
				target = a
			}
		}
	})
	if target == nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	return target.listener.Dial(ctx, network, addr)
}

// transport lists all three agents, unless adjust says otherwise.
func (w *world) transport(adjust ...func(*httpapi.Config)) *httpapi.Transport {
	config := httpapi.Config{Servers: []string{"http://a:1", "http://b:1", "http://c:1"}, Dial: w.dial}
	for _, f := range adjust {
		f(&config)
	}
	transport, err := httpapi.New(config)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { transport.Close() })
	return transport
}

func (w *world) client(adjust ...func(*httpapi.Config)) *http.Client {
	return w.transport(adjust...).Client()
}

func servers(addrs ...string) func(*httpapi.Config) {
	return func(c *httpapi.Config) { c.Servers = addrs }
}

// isProbe reports whether r is one of the transport's own questions.
func isProbe(r *http.Request) bool {
	return strings.Contains(r.URL.Path, "/v1/status/") || strings.HasSuffix(r.URL.Path, "/v1/acl/replication")
}

func (a *agent) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	probe := isProbe(r)
	a.mu.Lock()
	handler, leader, peers, acls := a.handler, a.leader, a.peers, a.acls
	if !probe {
		a.requests = append(a.requests, seen{r, a.name, string(body), time.Now()})
	}
	a.mu.Unlock()
	switch {
	case handler != nil && handler(rw, r):
	case strings.HasSuffix(r.URL.Path, "/v1/status/leader"):
		fmt.Fprintf(rw, "%q", leader)
	case strings.HasSuffix(r.URL.Path, "/v1/status/peers"):
		fmt.Fprint(rw, cmp.Or(peers, `["leader:1", "follower:1"]`))
	case strings.HasSuffix(r.URL.Path, "/v1/acl/replication") && acls:
		fmt.Fprint(rw, `{"Enabled": false}`)
	case strings.HasSuffix(r.URL.Path, "/v1/acl/replication"):
		http.Error(rw, "ACL support disabled", http.StatusUnauthorized)
	case probe:
		http.NotFound(rw, r)
	default:
		rw.Header().Set("X-Consul-Index", fmt.Sprint(a.block(r)))
		fmt.Fprint(rw, a.name)
	}
}

// block adds all of a server's jitter, and returns the index.
func (a *agent) block(r *http.Request) uint64 {
	floor, _ := strconv.ParseUint(r.FormValue("index"), 10, 64)
	wait, _ := time.ParseDuration(r.FormValue("wait"))
	a.locked(func() { wait = cmp.Or(max(wait, 0), a.ownWait) })
	left := r.Context().Done()
	a.locked(func() {
		if a.keepsPolls {
			left = a.gone
		}
	})
	for over := time.After(wait + wait/16 - 1); ; { // or it would tie with the timer at T + Slack
		a.mu.Lock()
		index, changed := a.index, a.changed
		a.mu.Unlock()
		if index > floor {
			return index
		}
		select {
		case <-changed:
		case <-over:
			return index
		case <-left:
			return index
		}
	}
}

// handle has f answer the requests that are not the transport's own.
func (a *agent) handle(f http.HandlerFunc) {
	a.locked(func() {
		a.handler = func(rw http.ResponseWriter, r *http.Request) bool {
			if f == nil || isProbe(r) {
				return false
			}
			f(rw, r)
			return true
		}
	})
}

func failWith(status int, text string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("X-From", "the server")
		rw.WriteHeader(status)
		fmt.Fprint(rw, text)
	}
}

func (a *agent) kill() {
	a.locked(func() { a.dead = true })
	a.disconnect()
	a.thaw()
}

func (a *agent) disconnect() {
	a.locked(func() {
		for c := range a.conns {
			c.Conn.Close()
		}
	})
}

func (a *agent) restart() { a.locked(func() { a.dead = false }) }
func (a *agent) freeze()  { a.locked(func() { a.thawed = make(chan struct{}) }) }

func (a *agent) thaw() {
	a.locked(func() {
		if a.thawed != nil {
			close(a.thawed)
			a.thawed = nil
		}
	})
}

type agentListener struct {
	net.Listener
	agent *agent
}

// Accept hangs up past the agent's limit, as Consul does.
func (l agentListener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		a, c, admitted, refusal := l.agent, &agentConn{raw, l.agent}, false, ""
		a.locked(func() {
			if admitted = a.maxConns == 0 || len(a.conns) < a.maxConns; admitted {
				a.conns[c] = struct{}{}
			} else {
				a.refused, refusal = a.refused+1, a.refusal
			}
		})
		if admitted {
			return c, nil
		}
		if refusal != "" {
			_, _ = io.WriteString(raw, refusal)
		}
		raw.Close()
	}
}

// agentConn takes bytes while its agent is frozen, as a kernel does, and acts on them after the thaw.
type agentConn struct {
	net.Conn
	agent *agent
}

func (c *agentConn) awaitThaw() {
	var thawed chan struct{}
	if c.agent.locked(func() { thawed = c.agent.thawed }); thawed != nil {
		<-thawed
	}
}

func (c *agentConn) Read(p []byte) (int, error) {
	defer c.awaitThaw()
	return c.Conn.Read(p)
}

func (c *agentConn) Write(p []byte) (int, error) {
	c.awaitThaw()
	return c.Conn.Write(p)
}

func (c *agentConn) Close() error {
	c.agent.locked(func() { delete(c.agent.conns, c) })
	return c.Conn.Close()
}

// result is how a request ended.
type result struct {
	status int
	header http.Header
	body   string
	err    error
	took   time.Duration
}

func (r result) index() string { return r.header.Get("X-Consul-Index") }

func send(c *http.Client, req *http.Request) result {
	start := time.Now()
	reply, err := c.Do(req)
	if err != nil {
		return result{err: err, took: time.Since(start)}
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return result{reply.StatusCode, reply.Header, string(body), err, time.Since(start)}
}

// request is for agent a, unless target is a whole URL.
func (w *world) request(method, target string, body io.Reader) *http.Request {
	if strings.HasPrefix(target, "/") {
		target = "http://a:1" + target
	}
	req, err := http.NewRequestWithContext(w.t.Context(), method, target, body)
	require.NoError(w.t, err)
	return req
}

func (w *world) get(c *http.Client, target string) result {
	return send(c, w.request(http.MethodGet, target, nil))
}

func (w *world) put(c *http.Client, target, body string) result {
	return send(c, w.request(http.MethodPut, target, io.NopCloser(strings.NewReader(body))))
}

func background(f func() result) func() result {
	ended := make(chan result, 1)
	go func() { ended <- f() }()
	return func() result { return <-ended }
}

func assertBetween(t *testing.T, least, most, got time.Duration) {
	t.Helper()
	assert.True(t, least <= got && got <= most, "%v is not between %v and %v", got, least, most)
}

// assertPunctual checks that a poll got a server's "unchanged" at its deadline.
func assertPunctual(t *testing.T, wait time.Duration, r result) {
	t.Helper()
	require.NoError(t, r.err)
	assert.Equal(t, "200 10", fmt.Sprint(r.status, " ", r.index()))
	assertBetween(t, wait, wait+slack, r.took)
}
