package httpapi_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
)

func TestTheFirstServerIsPreferredAndReturnedTo(t *testing.T) {
	for name, row := range map[string]struct {
		fault, cure func(*agent)
		back        time.Duration
	}{
		"killed": {(*agent).kill, (*agent).restart, 5 * time.Second},
		"frozen": {(*agent).freeze, (*agent).thaw, 30 * time.Second},
		"sick":   {func(a *agent) { a.handle(failWith(500, "rpc error: EOF")) }, func(a *agent) { a.handle(nil) }, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.client()
				assert.Equal(t, "a", w.get(c, "http://c:1/v1/jobs").body)
				row.fault(w.a)
				assert.Contains(t, []string{"b", "c"}, w.get(c, "/v1/jobs").body)
				time.Sleep(6 * time.Second)
				assert.Contains(t, []string{"b", "c"}, w.get(c, "/v1/jobs").body)

				row.cure(w.a)
				time.Sleep(row.back)
				assert.Equal(t, "a", w.get(c, "/v1/jobs").body)
			})
		})
	}
}

func TestPathsOfOneAgentStayOnTheHostThatIsNamed(t *testing.T) {
	for _, target := range []string{
		"/v1/agent/services", "/v1/client/stats", "/v1/metrics", "/v1/event/list", "/v1/session/create", "/v1/health/service/web?near=_agent", "/debug/pprof/heap",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client()
			assert.Equal(t, "b", w.get(c, "http://b:1"+target).body, target)
			w.a.kill()
			assert.ErrorIs(t, w.get(c, target).err, rpc.ErrUnavailable, target)
			assert.Equal(t, "b", w.agentsAsked())
			assert.NoError(t, w.get(c, "/v1/catalog/nodes").err, "the control moves")
		})
	}
}

func TestAnyOtherHostIsAClusterOfOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers("http://b:1", "http://c:1"))
		time.AfterFunc(10*time.Second, w.a.kill)
		time.AfterFunc(20*time.Second, w.a.restart)

		assertPunctual(t, time.Minute, w.get(c, minutePoll))
		assert.Equal(t, "aaa", w.agentsAsked())
		assert.Error(t, w.get(c, "https://x:1/v1/jobs").err)
	})
}

func TestConnectionsToOtherHostsAreBounded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(func(c *httpapi.Config) {
			c.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) { return w.dial(ctx, network, "a:1") }
		})
		for i := range 300 {
			require.NoError(t, w.get(c, fmt.Sprintf("http://host-%d/v1/jobs", i)).err)
		}
		w.seen()
		w.locked(func() { assert.LessOrEqual(t, len(w.a.conns), 3*64) })
	})
}

func TestANameStandsForAllItsAddresses(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers("http://Consul.Example:1"), func(c *httpapi.Config) {
			c.Resolve = func(context.Context, string) ([]string, error) { return []string{"a", "b"}, nil }
		})
		first := w.get(c, "http://consul.example:1/v1/jobs").body
		map[string]*agent{"a": w.a, "b": w.b}[first].kill()

		assert.Equal(t, strings.Trim("ab", first), w.get(c, "http://consul.example:1/v1/jobs").body)
		assert.Equal(t, "consul.example:1", w.seen()[1].Host)
	})
}

func TestEachServerHasItsOwnPrefix(t *testing.T) {
	for _, target := range []string{"/one/v1/jobs", "/v1/jobs"} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client(servers("http://a:1/one/", "http://b:1/two/v1"))
			w.get(c, target)
			w.a.kill()
			w.get(c, target)
			assertPunctual(t, time.Minute, w.get(c, "http://c:1/three"+minutePoll))

			for i, want := range []string{"/one/v1/jobs", "/two/v1/jobs", "/three/v1/kv/k"} {
				assert.Equal(t, want, w.seen()[i].URL.Path)
			}
		})
	}
}

func TestASocketIsReachedAsLocalhostAndNeverOverTCP(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(servers("unix:///run/a"))
		for _, target := range []string{"http://localhost/v1/jobs", "http://127.0.0.1/v1/jobs", "http://localhost/v1/agent/self"} {
			assert.Equal(t, "a", w.get(c, target).body)
		}
		conn, err := c.Transport.(*http.Transport).DialContext(t.Context(), "tcp", "localhost:80") // as a websocket does
		require.NoError(t, err)
		conn.Close()
		w.locked(func() { assert.Empty(t, strings.ReplaceAll(strings.Join(w.dials, ""), "unix /run/a", "")) })
	})
}

func TestARedirectIsFollowedOnlyWithinTheCluster(t *testing.T) {
	for to, followed := range map[string]bool{"/v1/here": true, "http://b:1/v1/here": true, "http://c:1/v1/here": false} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/v1/here" {
					http.Redirect(rw, r, to, http.StatusTemporaryRedirect)
				}
			})
			transport := w.transport(servers("http://a:1", "http://b:1"))

			assert.Equal(t, followed, w.get(transport.Client(), "/v1/jobs").status == http.StatusOK)
			assert.Equal(t, followed, w.get(&http.Client{Transport: transport}, "/v1/jobs").err == nil)
			assert.NotContains(t, w.agentsAsked(), "c")
		})
	}
}

func TestNewNamesTheBadField(t *testing.T) {
	for server, want := range map[string]string{
		"10.0.0.1":                    "write the address as",
		"tcp://10.0.0.1:4646":         `the scheme is "tcp"`,
		"http://":                     "the host is neither",
		"http://10.0.0:4646":          "the host is neither",
		"http://10.0.0.1:99999":       "the port is not",
		"http://10.0.0.1:port":        "write the address as",
		"http://me:made-up@10.0.0.1":  "no user name",
		"http://host/?token=made-up":  "no query",
		"http://one/ http://two:1":    "this is a list",
		"https://10.0.0.2:4646":       "http and https are mixed",
		"http://10.0.0.9:4646/prefix": "listed already",
	} {
		_, err := httpapi.New(httpapi.Config{Servers: []string{" HTTP://10.0.0.9:4646/ui/\r", server}})
		require.ErrorContains(t, err, "httpapi.Config.Servers[1]: ", server)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "made-up")
	}
	_, err := httpapi.New(httpapi.Config{Grace: -1, MaxWait: time.Millisecond})
	assert.ErrorContains(t, err, "httpapi.Config.Grace")
	assert.ErrorContains(t, err, "httpapi.Config.MaxWait")
}

func TestProbesAskForNoCompression(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		encodings := map[string]string{}
		w.a.locked(func() {
			w.a.handler = func(_ http.ResponseWriter, r *http.Request) bool {
				w.locked(func() { encodings[r.URL.Path] = r.Header.Get("Accept-Encoding") })
				return false
			}
		})
		w.get(w.client(), "/v1/jobs?index=10&wait=5s")
		w.locked(func() {
			assert.Equal(t, map[string]string{"/v1/status/peers": "identity", "/v1/status/ping": "identity", "/v1/status/leader": "identity", "/v1/jobs": "gzip"}, encodings)
		})
	})
}

func TestADialToAFrozenFirstServerHoldsUpNoMove(t *testing.T) {
	for phase := range time.Duration(5) {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client()
			w.a.freeze()
			sick := map[string]*agent{"b": w.b, "c": w.c}[w.get(c, "/v1/jobs").body]
			time.Sleep((30 + phase) * time.Second)
			sick.handle(failWith(500, "rpc error: EOF"))

			start := time.Now()
			assert.Contains(t, []string{"b", "c"}, w.get(c, "/v1/jobs").body)
			assert.Less(t, time.Since(start), 1500*time.Millisecond)
		})
	}
}
