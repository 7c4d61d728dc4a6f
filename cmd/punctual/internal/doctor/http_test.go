package doctor

import (
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/testcert"
)

// agent imitates one product's HTTP API. It keeps every token that it is sent.
type agent struct {
	*httptest.Server
	routes map[string]http.HandlerFunc

	mu     sync.Mutex
	tokens string
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// listing answers a poll at once with a new index, so that tests do not wait.
func listing(product, body string) http.HandlerFunc {
	var index atomic.Uint64
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-"+product+"-Index", fmt.Sprint(index.Add(1)))
		_, _ = io.WriteString(w, body)
	}
}

func newAgent(t *testing.T, product string) *agent {
	a := &agent{routes: map[string]http.HandlerFunc{"/v1/status/leader": reply(200, `"127.0.0.1:1"`), "/v1/status/peers": reply(200, `["127.0.0.1:1"]`)}}
	if product == "Nomad" {
		a.routes["/v1/regions"], a.routes["/v1/namespaces"] = reply(200, `["global"]`), listing(product, `[{"Name":"default"}]`)
	} else {
		a.routes["/v1/catalog/datacenters"], a.routes["/v1/catalog/service/consul"] = reply(200, `["dc1"]`), listing(product, `[{"ServiceName":"consul"}]`)
	}
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		a.mu.Lock()
		a.tokens += r.Header.Get("X-Nomad-Token") + r.Header.Get("X-Consul-Token")
		a.mu.Unlock()
		if route := a.routes[r.URL.Path]; route != nil {
			route(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	a.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(a.Close)
	return a
}

func (a *agent) start() string {
	a.Start()
	return a.URL
}

func (a *agent) startTLS(ca *testcert.CA, names ...string) string {
	a.TLS, _ = serverTLS(ca, ca.Issue(names...))()
	a.StartTLS()
	return a.URL
}

func (a *agent) got(token string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Contains(a.tokens, token)
}

func setTokens(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", nomadToken)
	t.Setenv("CONSUL_HTTP_TOKEN", consulToken)
}

func TestEachAgentGetsOnlyItsOwnToken(t *testing.T) {
	setTokens(t)
	nomad, consul, both := newAgent(t, "Nomad"), newAgent(t, "Consul"), newAgent(t, "Nomad")
	both.routes["/v1/catalog/datacenters"] = reply(200, `["dc1"]`)

	rows := rowsOf(t, nomad.start()+"/ui/", consul.start(), both.start())
	wrong := examine(t, Config{Servers: []string{consul.URL, both.URL}, Product: "nomad", Timeout: patient}).Servers

	assertPolled(t, rows[0], "Nomad", "HTTP", "accepted")
	assertPolled(t, rows[1], "Consul", "HTTP", "accepted")
	assert.Equal(t, "changed", rows[0].Poll)
	assertFails(t, rows[2], stepProtocol, "neither Nomad nor Consul", "API's own address")
	assertFails(t, wrong[0], stepProtocol, "this is Consul, not Nomad", "4646")
	assert.Equal(t, []bool{true, false}, []bool{nomad.got(nomadToken), nomad.got(consulToken)})
	assert.Equal(t, []bool{false, true}, []bool{consul.got(nomadToken), consul.got(consulToken)})
	assert.Empty(t, both.tokens)
}

func TestFaultsOfAnAgent(t *testing.T) {
	setTokens(t)
	elsewhere := newAgent(t, "Consul")
	elsewhere.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("a server that was not given was dialled") }
	redirect := http.RedirectHandler(elsewhere.start()+"/?token="+consulToken, http.StatusTemporaryRedirect).ServeHTTP
	for _, name := range []string{"HTTP_PROXY", "CONSUL_HTTP_ADDR", "NOMAD_ADDR"} {
		t.Setenv(name, elsewhere.URL)
	}
	const list, leader, regions = "/v1/catalog/service/consul", "/v1/status/leader", "/v1/catalog/datacenters"
	type routes = map[string]http.HandlerFunc
	noServers := reply(500, "No known Consul servers")
	for name, test := range map[string]struct {
		routes      routes
		step, cause string
	}{
		"no leader":       {routes{leader: reply(200, `""`)}, stepLeader, "knows no leader"},
		"no servers":      {routes{leader: noServers, regions: noServers}, stepLeader, "No known Consul servers"},
		"rate limited":    {routes{leader: reply(429, ""), regions: reply(429, "")}, stepLeader, "Too Many Requests"},
		"no back end":     {routes{regions: reply(503, "<html>"), "/v1/regions": reply(503, "<html>")}, stepProtocol, "Service Unavailable (HTTP 503)"},
		"redirects all":   {routes{regions: redirect, "/v1/regions": redirect}, stepProtocol, "a redirect to " + elsewhere.URL},
		"redirects reads": {routes{list: redirect}, stepLeader, "?token=[redacted]"},
		"echoes":          {routes{list: reply(403, "\x1b[2J\n"+consulToken)}, stepToken, `\x1b[2J\n[redacted]`},
		"echoes at length": {routes{list: reply(403, strings.Repeat("x", 7)+strings.Repeat(consulToken, 999)), leader: reply(200, `"\u001b[2J\t`+consulToken+`"`)},
			stepToken, "[redacted]"},
		"not JSON":        {routes{list: reply(200, "<html>")}, stepLeader, "not the JSON"},
		"drops the index": {routes{list: reply(200, `[{"ServiceName":"consul"}]`)}, stepPoll, "no index"},
		"does not wait": {routes{list: func(w http.ResponseWriter, r *http.Request) { listing("Consul", `[{"ServiceName":"consul"}]`)(w, r) }},
			stepPoll, "did not wait"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "Consul")
			maps.Copy(a.routes, test.routes)

			row := rowsOf(t, a.start())[0]

			assertFails(t, row, test.step, test.cause, " ")
			assert.NotContains(t, row.Problem.Cause, consulToken[:4])
			assert.Less(t, len(row.Problem.Cause), 600)
		})
	}
}

func TestARetriedPollGetsAWarning(t *testing.T) {
	a := newAgent(t, "Nomad")
	var cut atomic.Bool
	a.routes["/v1/namespaces"] = func(w http.ResponseWriter, r *http.Request) {
		wait, _ := time.ParseDuration(r.FormValue("wait"))
		if wait > 0 && !cut.Swap(true) {
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		time.Sleep(wait)
		listing("Nomad", `[{"Name":"default"}]`)(w, r)
	}

	row := rowsOf(t, a.start())[0]

	assertPolled(t, row, "Nomad", "HTTP", "none")
	assert.Contains(t, strings.Join(row.Warnings, "\n"), "had to be sent again (504 Gateway Timeout)")
}

func TestATokenMeantForTLSIsNotSentOverHTTP(t *testing.T) {
	setTokens(t)
	ca, plain := testcert.NewCA(t), newAgent(t, "Nomad")

	assertFails(t, rowsOf(t, plain.start(), newAgent(t, "Nomad").startTLS(ca, "127.0.0.1"))[0], stepToken, "another address in the list is https://", "on its own")
	assertFails(t, rowsOf(t, strings.Replace(plain.URL, "http", "https", 1))[0], stepTLS, "does not use TLS", "http://")
	t.Setenv("NOMAD_ADDR", "https://127.0.0.1:1")
	assertFails(t, rowsOf(t, plain.URL)[0], stepToken, "was not sent", "unset NOMAD_ADDR")
	assert.Empty(t, plain.tokens)

	t.Setenv("NOMAD_ADDR", plain.URL)
	assert.True(t, rowsOf(t, plain.URL)[0].OK)
	assert.True(t, plain.got(nomadToken))
}

func TestHTTPSUsesTheVariablesOfTheProductThatAnswers(t *testing.T) {
	ca, consul := testcert.NewCA(t), newAgent(t, "Consul")
	url := consul.startTLS(ca, "127.0.0.1")

	row := rowsOf(t, newAgent(t, "Consul").startTLS(ca, "server.dc1.consul"))[0]
	assertFails(t, row, stepTLS, "not trusted", "CONSUL_CACERT")

	assert.Contains(t, rowsOf(t, url)[0].Warnings[0], "give -product")

	setTLS(t, "NOMAD", ca, ca.Issue("cli.global.nomad"))
	t.Setenv("NOMAD_SKIP_VERIFY", "true")
	setTokens(t)
	assertFails(t, rowsOf(t, url)[0], stepTLS, "not trusted", "CONSUL_CACERT")
	setTLS(t, "CONSUL", ca, nil)
	assertFails(t, rowsOf(t, url)[0], stepTLS, "requires a client certificate", "CONSUL_CLIENT_CERT")
	assert.Empty(t, consul.tokens)

	setTLS(t, "CONSUL", ca, ca.Issue("cli.dc1.consul"))
	assertPolled(t, rowsOf(t, url)[0], "Consul", "HTTP", "accepted")
	t.Setenv("CONSUL_TLS_SERVER_NAME", "other")
	assertFails(t, rowsOf(t, url)[0], stepTLS, "not for other; it names 127.0.0.1", "CONSUL_TLS_SERVER_NAME")
	t.Setenv("CONSUL_HTTP_SSL_VERIFY", "false")
	row = rowsOf(t, url)[0]
	assert.True(t, row.OK)
	assert.Contains(t, row.Warnings[0], "turn off the check")
}

func TestASocketAndATokenFile(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	a := newAgent(t, "Consul")
	a.Listener.Close()
	var err error
	a.Listener, err = net.Listen("unix", "consul.sock")
	require.NoError(t, err)
	a.Start()
	t.Setenv("CONSUL_HTTP_TOKEN_FILE", "token")

	assertFails(t, rowsOf(t, "unix://consul.sock")[0], stepToken, "token file", "CONSUL_HTTP_TOKEN_FILE")
	require.NoError(t, os.WriteFile("token", []byte(consulToken+"\n"), 0o600))
	rows := rowsOf(t, "unix://consul.sock", "unix://missing.sock")

	assertPolled(t, rows[0], "Consul", "HTTP", "accepted")
	assert.True(t, a.got(consulToken))
	assertFails(t, rows[1], stepTCP, "connect", "socket's path")
}

func TestPortsOfOtherPrograms(t *testing.T) {
	listen := func(talk func(net.Conn)) string {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { l.Close() })
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go func() {
					defer conn.Close()
					talk(conn)
				}()
			}
		}()
		return l.Addr().String()
	}
	mute := listen(func(net.Conn) {})
	ssh := listen(func(conn net.Conn) {
		_, _ = io.WriteString(conn, "SSH-2.0-\x1b[2J\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})

	rows := rowsOf(t, mute, "http://"+mute, ssh, "http://"+ssh, "https://"+ssh)

	for _, row := range rows[:2] {
		assertFails(t, row, stepProtocol, "hangs up", "limits on connections")
	}
	for _, row := range rows[2:] {
		assertFails(t, row, stepProtocol, "not as Nomad or Consul does", "the usual")
	}
}
