package httpapi_test

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/testcert"
)

// The transport must not get the settings of whoever runs the tests.
func init() {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		isProxy := strings.HasSuffix(strings.ToUpper(name), "_PROXY") && os.Getenv(keepProxyVariables) == ""
		if isProxy || strings.HasPrefix(name, "NOMAD_") || strings.HasPrefix(name, "CONSUL_") {
			os.Unsetenv(name)
		}
	}
}

// serveTLS answers with the name in its client's certificate, or "nobody".
func serveTLS(t *testing.T, config *tls.Config, http2 bool) *httptest.Server {
	agent := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := "nobody"
		if shown := r.TLS.PeerCertificates; len(shown) > 0 {
			name = shown[0].DNSNames[0]
		}
		_, _ = io.WriteString(w, name)
	}))
	agent.TLS, agent.EnableHTTP2 = config, http2
	agent.Config.ErrorLog = log.New(io.Discard, "", 0)
	agent.StartTLS()
	t.Cleanup(agent.Close)
	return agent
}

// secureAgent takes any client's certificate, or none.
func secureAgent(t *testing.T, leaf *testcert.Leaf) (addr string) {
	return serveTLS(t, &tls.Config{Certificates: []tls.Certificate{leaf.TLS}, ClientAuth: tls.RequestClientCert}, false).Listener.Addr().String()
}

// dialing leads each address to a server of the test, and refuses any other.
func dialing(routes map[string]string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, addr string) (net.Conn, error) {
		if routes[addr] == "" {
			return nil, &net.OpError{Op: "dial", Err: os.ErrNotExist}
		}
		return new(net.Dialer).DialContext(ctx, "tcp", routes[addr])
	}
}

func newClient(t *testing.T, config httpapi.Config) *http.Client {
	config.Timeout = 5 * time.Second
	transport, err := httpapi.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { transport.Close() })
	return transport.Client()
}

// fetch returns the answer's body, or the error's text.
func fetch(t *testing.T, c *http.Client, url string, header ...string) string {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	for _, name := range header {
		req.Header.Set(name, "made-up")
	}
	r := send(c, req)
	if r.err != nil {
		return r.err.Error()
	}
	return r.body
}

// setTLS gives a product a CA of its own, and returns an agent that only its variables suit.
func setTLS(t *testing.T, prefix string) (addr string) {
	ca, name := testcert.NewCA(t), strings.ToLower(prefix)
	cert, key := ca.Issue("cli." + name).Files()
	t.Setenv(prefix+"_CACERT", ca.File())
	t.Setenv(prefix+"_CLIENT_CERT", cert)
	t.Setenv(prefix+"_CLIENT_KEY", key)
	t.Setenv(prefix+"_TLS_SERVER_NAME", "server."+name+":8501")
	return secureAgent(t, ca.Issue("server."+name))
}

func TestEachProductFollowsItsOwnVariables(t *testing.T) {
	nomad, consul := setTLS(t, "NOMAD"), setTLS(t, "CONSUL")
	t.Setenv("NOMAD_ADDR", "https://user:password@named-n:1/")
	t.Setenv("CONSUL_HTTP_ADDR", "named-c:1")
	dial := dialing(map[string]string{"n:1": nomad, "n:4646": nomad, "named-n:1": nomad, "c:1": consul, "c:8501": consul, "named-c:1": consul})
	c := newClient(t, httpapi.Config{Dial: dial})

	for url, want := range map[string]string{
		"https://n:1/v1/jobs": "cli.nomad", "https://n:4646/v1/agent/self": "cli.nomad", "https://named-n:1/v1/agent/self": "cli.nomad",
		"https://c:1/v1/kv/k": "cli.consul", "https://c:8501/v1/agent/self": "cli.consul", "https://named-c:1/v1/agent/self": "cli.consul",
	} {
		assert.Equal(t, want, fetch(t, c, url), url)
	}
	assert.Equal(t, "cli.nomad", fetch(t, c, "https://n:1/v1/agent/self", "X-Nomad-Token"))
	assert.Equal(t, "cli.consul", fetch(t, c, "https://c:1/v1/agent/self", "X-Consul-Token"))
	assert.Contains(t, fetch(t, c, "https://n:1/v1/agent/self"), "NOMAD_ADDR or CONSUL_HTTP_ADDR")
	assert.Contains(t, fetch(t, c, "https://c:1/v1/jobs"), "TLS follows the NOMAD variables", "Consul's connection is not used for Nomad")

	listed := newClient(t, httpapi.Config{Dial: dial, Servers: []string{"https://down:1", "https://named-c:1"}})
	assert.Equal(t, "cli.consul", fetch(t, listed, "https://down:1/v1/status/peers"))
}

func TestOneProductsVariablesDoNotReachTheOther(t *testing.T) {
	agent := setTLS(t, "NOMAD")
	c := newClient(t, httpapi.Config{Dial: dialing(map[string]string{"server.nomad:1": agent})})

	assert.Equal(t, "cli.nomad", fetch(t, c, "https://server.nomad:1/v1/status/leader"), "they are the only ones that can be meant")
	assert.Contains(t, fetch(t, c, "https://server.nomad:1/v1/kv/k"), "unknown authority")
}

func TestVerificationIsSkippedOnlyForTheProductThatSaysSo(t *testing.T) {
	dial := dialing(map[string]string{"a:1": secureAgent(t, testcert.NewCA(t).Issue("a"))})
	for _, row := range []struct{ name, value, own, other string }{
		{"NOMAD_SKIP_VERIFY", "true", "/v1/jobs", "/v1/kv/k"},
		{"CONSUL_HTTP_SSL_VERIFY", "false", "/v1/kv/k", "/v1/jobs"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Setenv(row.name, row.value)
			c := newClient(t, httpapi.Config{Dial: dial})

			assert.Equal(t, "nobody", fetch(t, c, "https://a:1"+row.own))
			assert.Contains(t, fetch(t, c, "https://a:1"+row.other), "unknown authority")
			assert.Contains(t, fetch(t, c, "https://a:1/v1/agent/self"), "but not "+row.name)
		})
	}
}

func TestAFaultyVariableFailsOnlyWhatNeedsIt(t *testing.T) {
	consul := setTLS(t, "CONSUL")
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "plain") }))
	defer plain.Close()
	dial := dialing(map[string]string{"c:1": consul, "plain:4646": plain.Listener.Addr().String()})
	for name, want := range map[string]string{"NOMAD_CACERT": "NOMAD's TLS variables", "NOMAD_SKIP_VERIFY": "NOMAD_SKIP_VERIFY", "NOMAD_CLIENT_KEY": "NOMAD_CLIENT_CERT"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, filepath.Join(t.TempDir(), "missing"))
			c := newClient(t, httpapi.Config{Dial: dial, Servers: []string{"http://plain:4646"}})

			assert.Equal(t, "plain", fetch(t, c, "http://plain:4646/v1/jobs"))
			assert.Equal(t, "cli.consul", fetch(t, c, "https://c:1/v1/kv/k"))
			assert.Contains(t, fetch(t, c, "https://c:1/v1/jobs"), want)
			assert.NotNil(t, c.Transport.(*http.Transport).TLSClientConfig.RootCAs, "a websocket does not fall back to the system's authorities")
			_, err := httpapi.New(httpapi.Config{Servers: []string{"https://n:4646"}})
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestSettingsInCodeWinOverTheVariables(t *testing.T) {
	setTLS(t, "NOMAD")
	t.Setenv("NOMAD_TLS_SERVER_NAME", "a")
	ca := testcert.NewCA(t)
	dial := dialing(map[string]string{"a:1": secureAgent(t, ca.Issue("a"))})

	c := newClient(t, httpapi.Config{Dial: dial, TLS: func() (*tls.Config, error) { return &tls.Config{RootCAs: ca.Pool()}, nil }})
	assert.Equal(t, "nobody", fetch(t, c, "https://a:1/v1/jobs"))

	c = newClient(t, httpapi.Config{Dial: dial})
	outer := c.Transport.(*http.Transport).TLSClientConfig // as nomad/api's ConfigureTLS does
	outer.RootCAs, outer.Certificates = ca.Pool(), []tls.Certificate{ca.Issue("in.code").TLS}
	assert.Equal(t, "in.code", fetch(t, c, "https://a:1/v1/jobs"))
}

func TestWebsocketsFollowNomadsVariables(t *testing.T) {
	agent := setTLS(t, "NOMAD")
	outer := newClient(t, httpapi.Config{}).Transport.(*http.Transport)
	bypass := &http.Transport{TLSClientConfig: outer.TLSClientConfig}
	defer bypass.CloseIdleConnections()

	assert.Equal(t, "cli.nomad", fetch(t, &http.Client{Transport: bypass}, "https://"+agent))
}

func TestTLSOverASocketFile(t *testing.T) {
	ca := testcert.NewCA(t)
	t.Setenv("CONSUL_CACERT", ca.File())
	dial := dialing(map[string]string{"/run/up": secureAgent(t, ca.Issue("localhost"))})
	c := newClient(t, httpapi.Config{Dial: dial, Servers: []string{"unix:///run/down", "unix:///run/up", "http://plain:1"}})

	assert.Equal(t, "nobody", fetch(t, c, "https://localhost/v1/kv/k"))
	assert.Equal(t, "nobody", fetch(t, newClient(t, httpapi.Config{Dial: dial, Servers: []string{"unix:///run/up"}}), "https://localhost/v1/agent/self"))
}

func TestARequestForTLSOverASocketNeverFailsOverToPlainHTTP(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers("unix:///run/down", "http://b:1"))

		assert.Error(t, w.get(c, "https://localhost/v1/kv/k").err)
		assert.Equal(t, "b", w.get(c, "http://localhost/v1/kv/k").body)
	})
}

func TestTheSocketFileInNomadAddrNeedsNoSetting(t *testing.T) {
	t.Setenv("NOMAD_ADDR", "unix:///run/a")
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers())

		assert.Equal(t, "a", w.get(c, "http://127.0.0.1/v1/jobs").body)
		conn, err := c.Transport.(*http.Transport).DialContext(t.Context(), "tcp", "127.0.0.1:80") // as a websocket does
		require.NoError(t, err)
		conn.Close()
		assert.Error(t, w.get(c, "http://127.0.0.1/v1/kv/k").err, "Consul is not there")
	})
}
