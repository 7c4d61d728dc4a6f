package httpapi_test

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
)

func TestAnAddressAsPeopleCopyItGivesTheCleanResult(t *testing.T) {
	for path, wantPrefix := range map[string]string{
		"/ui": "", "/ui/jobs": "", "/ui/jobs/web@default?namespace=*": "", "/ui/dc1/kv/app/v1/jobs/edit": "", "/ui/#/dc1/services": "", "/v1/": "",
		"/consul/ui/": "/consul", "/consul-ui": "/consul-ui", "/ui/consul/v1": "/ui/consul", "/api/v1/v1": "/api/v1", "/v1/service/consul/v1": "/v1/service/consul",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client(servers("http://a:1" + path))
			for i, target := range []string{"/v1/kv/k", wantPrefix + "/v1/kv/k", wantPrefix + "//v1/kv/k"} {
				require.NoError(t, w.put(c, target, "value").err, path)
				assert.Equal(t, wantPrefix+"/v1/kv/k", w.seen()[i].URL.Path, path)
			}
		})
	}
}

func TestAnAmbiguousAddressIsRefusedWithItsCause(t *testing.T) {
	for path, want := range map[string]string{
		"/consul/ui/dc1/services": "web UI", "/v1/status/leader": "one API call", "/consul/v1/kv/made-up": "one API call",
	} {
		_, err := httpapi.New(httpapi.Config{Servers: []string{"http://a:1" + path}})
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "with /v1 at its end")
		assert.NotContains(t, err.Error(), "made-up")
	}
}

func TestACallersOwnAddressUnderTheWebUILosesNoWrite(t *testing.T) {
	for _, listed := range [][]string{nil, {"http://a:1"}, {"http://a:1/ui/dc1/services"}, {"http://a:1/consul"}} {
		for _, prefix := range []string{"/ui", "/ui/dc1/services", "/consul/ui/dc1/services"} {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.client(servers(listed...))

				err := w.put(c, prefix+"/v1/kv/k", "value").err

				assert.ErrorContains(t, err, "web UI")
				assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
				assert.Empty(t, w.seen())
				assert.Equal(t, "a", w.get(c, "/ui/dc1/services").body, "the UI's own pages can be read")
			})
		}
	}
}

func TestEverySpellingOfTheLocalAgentIsOne(t *testing.T) {
	spellings := []string{"localhost", "127.0.0.1", "[::1]"}
	for _, listed := range spellings {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client(servers("http://"+listed+":1", "http://b:1"), func(c *httpapi.Config) {
				c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
					if addr == listed+":1" {
						addr = "a:1"
					}
					return w.dial(ctx, network, addr)
				}
			})
			for _, named := range spellings {
				assert.Equal(t, "a", w.get(c, "http://"+named+":1/v1/agent/self").body)
			}
			w.a.kill()
			for _, named := range spellings {
				assert.Equal(t, "b", w.get(c, "http://"+named+":1/v1/jobs").body)
			}
			for _, other := range []string{"http://localhost:2", "http://127.0.0.2:1", "https://localhost:1"} {
				assert.Error(t, w.get(c, other+"/v1/jobs").err, other)
			}
		})
	}
}

func TestAGatewaysPrefixMayHoldV1(t *testing.T) {
	const prefix = "/api/v1/proxy/namespaces/blue/services/registry:http"
	for _, listed := range [][]string{nil, {"http://a:1"}, {"http://a:1" + prefix}} {
		inWorld(t, func(t *testing.T, w *world) {
			paths := map[string]bool{}
			w.a.locked(func() {
				w.a.handler = func(_ http.ResponseWriter, r *http.Request) bool {
					w.locked(func() { paths[r.URL.Path] = true })
					return false
				}
			})
			w.restartAt(w.a, 30*time.Second)

			assertPunctual(t, time.Minute, w.get(w.client(servers(listed...)), prefix+"/v1/kv/app/v1/agent/monitor?index=10&wait=1m"))

			w.locked(func() {
				assert.True(t, paths[prefix+"/v1/kv/app/v1/agent/monitor"], paths)
				assert.True(t, paths[prefix+"/v1/status/leader"], paths)
			})
		})
	}
}

func TestAnotherPrefixOnAListedHostIsNotTheListedCluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		assert.ErrorContains(t, w.get(w.client(servers("http://a:1/blue")), "/green/v1/kv/k").err, "another prefix")

		c := w.client()
		assert.Equal(t, "a", w.get(c, "/green/v1/kv/k").body)
		w.a.kill()
		assert.ErrorIs(t, w.get(c, "/green/v1/kv/k").err, rpc.ErrUnavailable)
	})
}
