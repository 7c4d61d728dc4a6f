package interop_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/child"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/testcert"
)

// Go reads some variables only once, so these tests run the test binary again, as a program
// that takes all its settings from the environment. programVariable says how: see beProgram.
const programVariable = "INTEROP_PROGRAM"

// beProgram asks for the leader. Its words are a product and a way, such as "nomad httpapi".
func beProgram(words string) (leader string, err error) {
	product, w, _ := strings.Cut(words, " ")
	var httpClient *http.Client
	if way(w) == byHTTPAPI {
		transport, err := httpapi.New(httpapi.Config{Dial: dialOnlyLoopback})
		if err != nil {
			return "", err
		}
		defer transport.Close()
		httpClient = transport.Client()
	}

	if product == "nomad" {
		config := nomad.DefaultConfig()
		config.HttpClient = httpClient
		client, err := nomad.NewClient(config)
		if err != nil {
			return "", err
		}
		return client.Status().Leader()
	}
	config := consul.DefaultConfig()
	config.HttpClient, config.Transport.DialContext = httpClient, dialOnlyLoopback
	client, err := consul.NewClient(config)
	if err != nil {
		return "", err
	}
	return client.Status().Leader()
}

// testName stands for 127.0.0.1, which Go would never reach through HTTP_PROXY. It is not looked up.
const testName = "consul.test"

func dialOnlyLoopback(ctx context.Context, network, addr string) (net.Conn, error) {
	if addr = strings.Replace(addr, testName, "127.0.0.1", 1); !strings.HasPrefix(addr, "127.0.0.1:") {
		return nil, fmt.Errorf("%s is not the test's own", addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// libraryWays need no proxy.
var libraryWays = []way{byPlain, byHTTPAPI}

// askLeader returns what beProgram printed: the leader, or an error.
func askLeader(t *testing.T, product localcluster.Product, w way, env ...string) string {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	program := child.ForTest(t, append([]string{fmt.Sprintf("%s=%s %s", programVariable, product, w)}, env...), self)
	receive(t, program.Exited())
	return strings.TrimSpace(program.Output())
}

// leaderIs is a server that names that leader, and counts the tokens that it gets.
func leaderIs(leader string, tokens *atomic.Int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens.Add(int64(len(r.Header.Values("X-Nomad-Token")) + len(r.Header.Values("X-Consul-Token"))))
		fmt.Fprintf(w, "%q", leader)
	})
}

// The server has a certificate that the system trusts, as anyone can get, but the variable pins another authority.
func TestAPinnedAuthorityStaysPinned(t *testing.T) {
	t.Parallel()
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		var tokens atomic.Int64
		public := testcert.NewCA(t)
		server := httptest.NewUnstartedServer(leaderIs("127.0.0.1:1", &tokens))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{public.Issue("127.0.0.1").TLS}}
		server.Config.ErrorLog = discardLog
		server.StartTLS()
		defer server.Close()
		prefix := map[localcluster.Product]string{localcluster.Nomad: "NOMAD_", localcluster.Consul: "CONSUL_HTTP_"}[product]
		env := []string{"SSL_CERT_FILE=" + public.File(), prefix + "ADDR=" + server.URL, prefix + "TOKEN=" + unknownToken}
		pinned := append(slices.Clone(env), strings.ToUpper(product.String())+"_CACERT="+testcert.NewCA(t).File())

		for _, w := range libraryWays {
			assert.Contains(t, askLeader(t, product, w, pinned...), "unknown authority", w)
		}
		proxy := runProxy(t, pinned, "-servers", server.URL)
		receive(t, proxy.Exited())
		assert.Contains(t, proxy.Output(), "-tls")
		assert.Zero(t, tokens.Load())

		if runtime.GOOS == "linux" { // other systems ignore SSL_CERT_FILE
			assert.Equal(t, "127.0.0.1:1", askLeader(t, product, byHTTPAPI, env...), "with nothing pinned")
			assert.Positive(t, tokens.Load())
		}
	})
}

func TestHTTPProxyIsObeyed(t *testing.T) {
	t.Parallel()
	var direct atomic.Int64
	server, proxy := httptest.NewServer(leaderIs("direct:1", &direct)), httptest.NewServer(leaderIs("proxied:1", new(atomic.Int64)))
	defer server.Close()
	defer proxy.Close()
	address := strings.Replace(server.URL, "127.0.0.1", testName, 1)
	env := []string{"CONSUL_HTTP_ADDR=" + address, "CONSUL_HTTP_TOKEN=" + unknownToken, "HTTP_PROXY=" + proxy.URL}

	for _, w := range libraryWays {
		assert.Equal(t, "proxied:1", askLeader(t, localcluster.Consul, w, env...), w)
	}
	assert.Zero(t, direct.Load(), "the token went past the proxy")

	for _, w := range libraryWays {
		assert.Equal(t, "direct:1", askLeader(t, localcluster.Consul, w, append(env, "NO_PROXY="+testName)...), w)
	}
}

func TestConsulsTLSVariablesInEveryForm(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t)
	config := secured(localcluster.Config{Product: localcluster.Consul}, ca)
	config.ACL = false
	server := startCluster(t, config).Servers()[0]
	cert, key := ca.Issue("cli.dc1.consul").Files()
	caPath := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(caPath, "dc1"), 0o700))
	writeFile(t, caPath, "dc1/ca.pem", string(ca.PEM))
	caFile := "CONSUL_CACERT=" + ca.File()
	variables := func(more ...string) []string {
		return append(more, "CONSUL_CLIENT_CERT="+cert, "CONSUL_CLIENT_KEY="+key)
	}
	assertProxied := func(t *testing.T, env []string, address string) {
		proxy := startProxy(t, env, "-servers", address, "-tls", "consul", "-lend-certificate")
		assert.Equal(t, server.RPC, askLeader(t, localcluster.Consul, byPlain, "CONSUL_HTTP_ADDR="+proxy), "the proxy")
	}

	for name, env := range map[string][]string{
		"a server name with a port": variables(caFile, "CONSUL_TLS_SERVER_NAME=server.dc1.consul:8501"),
		"an authority in a folder":  variables("CONSUL_CAPATH=" + caPath),
	} {
		t.Run(name, func(t *testing.T) {
			for _, w := range libraryWays {
				assert.Equal(t, server.RPC, askLeader(t, localcluster.Consul, w, append(env, "CONSUL_HTTP_ADDR="+server.URL)...), w)
			}
			assertProxied(t, env, server.URL)
		})
	}

	// Nomad gives its tasks such a socket.
	t.Run("a socket file that leads to the HTTPS port", func(t *testing.T) {
		socket := filepath.Join(shortTempDir(t), "https.sock")
		haproxy{backEnds: []*localcluster.Server{server}, tcp: true, socket: socket}.start(t)
		env := variables(caFile, "CONSUL_HTTP_SSL=true", "CONSUL_TLS_SERVER_NAME=server.dc1.consul")
		assert.Equal(t, server.RPC, askLeader(t, localcluster.Consul, byPlain, append(env, "CONSUL_HTTP_ADDR=unix://"+socket)...))
		assertProxied(t, env, "unix://"+socket)

		trust := &tls.Config{RootCAs: ca.Pool(), ServerName: "server.dc1.consul", Certificates: []tls.Certificate{ca.Issue("cli.dc1.consul").TLS}}
		transport := newTransport(t, httpapi.Config{
			Servers: []string{"unix://" + socket}, Dial: dialOnly(t, socket), TLS: func() (*tls.Config, error) { return trust, nil },
		})
		leader, err := newConsul(t, route{"https://localhost", transport.Client()}, "").Status().Leader()
		require.NoError(t, err)
		assert.Equal(t, server.RPC, leader)
	})
}
