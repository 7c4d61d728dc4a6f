package httpapi_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/rpc"
)

const keepProxyVariables = "TEST_KEEPS_PROXY_VARIABLES"

// through gives a client the proxy that the variables would, had package http not read them already.
func through(c *http.Client, scheme, host string) *http.Client {
	c.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: scheme, User: url.UserPassword("me", "made-up"), Host: host})
	return c
}

// Package http reads the variables once, so the test runs itself again with them.
func TestTheProxyVariablesAreObeyed(t *testing.T) {
	if os.Getenv(keepProxyVariables) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), keepProxyVariables+"=1", "HTTP_PROXY=http://me:made-up@b:1", "HTTPS_PROXY=down:1", "NO_PROXY=exempt")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "--- PASS: "+t.Name())
		return
	}
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers(), func(c *httpapi.Config) {
			c.Resolve = func(_ context.Context, host string) ([]string, error) {
				assert.Equal(t, "exempt", host, "any other name is the proxy's to resolve")
				return []string{"a"}, nil
			}
		})

		assert.Equal(t, "b", w.get(c, "http://agent:1/v1/jobs").body)
		assert.Equal(t, "http://agent:1/v1/jobs", w.seen()[0].RequestURI)
		assert.NotEmpty(t, w.seen()[0].Header.Get("Proxy-Authorization"))

		assert.Equal(t, "a", w.get(c, "http://exempt:1/v1/jobs").body)
		assert.Empty(t, w.seen()[1].Header.Get("Proxy-Authorization"))

		assert.ErrorContains(t, w.get(c, "https://agent:1/v1/jobs").err, "the proxy down:1")

		forWebsockets, err := c.Transport.(*http.Transport).Proxy(w.request(http.MethodGet, "http://agent:1/", nil))
		require.NoError(t, err)
		assert.Equal(t, "b:1", forWebsockets.Host)
	})
}

func TestAPollThroughAProxyKeepsItsDeadline(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.restartAt(w.b, 30*time.Second)

		assertPunctual(t, time.Minute, w.get(through(w.client(servers()), "http", "b:1"), minutePoll))
		assert.Equal(t, "bbb", w.agentsAsked())
	})
}

func TestAWriteThroughAProxyHasItsExactOutcomeAndNothingGoesRoundIt(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, row := range map[string]struct {
		scheme  string
		handler http.HandlerFunc
		want    rpc.Outcome
		text    string
		took    time.Duration
	}{
		"it is down":              {"http", nil, rpc.NotApplied, "the proxy b:1", timeout},
		"it drops the write":      {"http", hangUp, rpc.Unknown, "without a whole reply", 0},
		"it drops the tunnel":     {"https", hangUp, rpc.NotApplied, "hung up", timeout},
		"it cannot open a tunnel": {"https", failWith(502, ""), rpc.NotApplied, "the proxy b:1 answered 502", timeout},
		"it refuses the password": {"https", failWith(407, "made-up is wrong"), rpc.NotApplied, "407 Proxy Authentication Required", 0},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				if w.b.handle(row.handler); row.handler == nil {
					w.b.kill()
				}

				r := w.put(through(w.client(servers()), "http", "b:1"), row.scheme+"://a:1/v1/kv/k", "value")

				require.ErrorContains(t, r.err, row.text)
				assert.NotContains(t, r.err.Error(), "made-up")
				assert.Equal(t, row.want, rpc.OutcomeOf(r.err))
				assert.Equal(t, row.took, r.took)
				w.locked(func() { assert.NotContains(t, strings.Join(w.dials, " "), "a:1") })
			})
		})
	}
}

func TestTLSThroughATunnelIsStillVerified(t *testing.T) {
	ca := testcert.NewCA(t)
	t.Setenv("NOMAD_CACERT", ca.File())
	agents := map[string]string{"good:1": secureAgent(t, ca.Issue("good")), "stranger:1": secureAgent(t, testcert.NewCA(t).Issue("stranger"))}
	tunnel := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		agent, err := net.Dial("tcp", agents[r.Host])
		if !assert.NoError(t, err) {
			return
		}
		defer agent.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer client.Close()
			_, _ = io.Copy(client, agent)
		}()
		_, _ = io.Copy(agent, client)
	})
	plain, secure := httptest.NewServer(tunnel), httptest.NewUnstartedServer(tunnel)
	defer plain.Close()
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("proxy").TLS}}
	secure.StartTLS()
	defer secure.Close()
	dial := dialing(map[string]string{"proxy:80": plain.Listener.Addr().String(), "proxy:443": secure.Listener.Addr().String()})

	for _, scheme := range []string{"http", "https"} {
		c := through(newClient(t, httpapi.Config{Dial: dial}), scheme, "proxy")

		assert.Equal(t, "nobody", fetch(t, c, "https://good:1/v1/jobs"), scheme)
		assert.Contains(t, fetch(t, c, "https://stranger:1/v1/jobs"), "not signed by the configured CA", scheme)
	}
}
