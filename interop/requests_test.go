package interop_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// request is one that the official clients cannot make, or whose headers they hide.
type request struct {
	method, path, body string
	header             http.Header
}

type answer struct {
	header http.Header
	body   string
}

// send fails unless the status is 200.
func (r route) send(ctx context.Context, req request) (answer, error) {
	httpReq, err := http.NewRequestWithContext(ctx, req.method, r.address+req.path, strings.NewReader(req.body))
	if err != nil {
		return answer{}, err
	}
	maps.Copy(httpReq.Header, req.header)
	resp, err := cmp.Or(r.http, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(httpReq)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %q", resp.Status, body)
	}
	return answer{resp.Header, string(body)}, err
}

func TestAnAgentsSettingsAreKept(t *testing.T) {
	t.Parallel()
	const defaultWait = 2 * time.Second
	c := startCluster(t, localcluster.Config{
		Product: localcluster.Consul,
		Extra:   fmt.Sprintf("default_query_time = %q\ndiscovery_max_stale = \"1h\"", defaultWait),
	})
	c.publish(t, firstVersion)
	routes := c.routes(t, c.URLs()...)

	t.Run("a poll that names no wait takes the server's", func(t *testing.T) {
		forEachWay(t, routes, func(t *testing.T, r route) {
			s := c.store(t, r.address, r.http)
			index, start := idleIndex(t, s), time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), 5*defaultWait)
			defer cancel()
			_, err := s.idle(ctx, index, 0)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, time.Since(start), defaultWait)
		})
	})
	t.Run("only the leader confirms a lower index", func(t *testing.T) {
		for w, r := range routes {
			for _, param := range []string{"", "&stale", "&stale=false"} {
				got, err := r.send(t.Context(), request{path: "/v1/health/service/web?index=1000000&wait=200ms" + param})
				require.NoError(t, err)
				assert.Equal(t, w == byPlain, got.header.Get("X-Consul-Effective-Consistency") == "stale", "%s with %q", w, param)
			}
		}
	})
}

func TestPreparedQueryNeedsNoLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul, Servers: 2})
	c.publish(t, firstVersion)
	followers, leader := c.byRole(t)
	execute := func(t *testing.T, r route, options consul.QueryOptions) *consul.QueryMeta {
		found, meta, err := c.consul(t, r.address, r.http).PreparedQuery().Execute("web", &options)
		require.NoError(t, err)
		require.Len(t, found.Nodes, 1)
		return meta
	}
	routes := c.routes(t, leader.URL)
	forEachWay(t, routes, func(t *testing.T, r route) {
		execute(t, r, consul.QueryOptions{UseCache: true})
		assert.True(t, execute(t, r, consul.QueryOptions{UseCache: true}).CacheHit)
	})

	followers[0].Kill()
	require.Eventually(t, func() bool {
		seen, err := c.LeaderSeenBy(t.Context(), leader)
		return err == nil && seen == nil
	}, time.Minute, 100*time.Millisecond)
	forEachWay(t, routes, func(t *testing.T, r route) {
		start := time.Now()
		execute(t, r, consul.QueryOptions{UseCache: true})
		execute(t, r, consul.QueryOptions{AllowStale: true})
		assert.Less(t, time.Since(start), within(2*time.Second))
	})
}

func TestEveryKindOfPollOutlastsARestart(t *testing.T) {
	t.Parallel()
	const wait = 8 * time.Second
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul, Extra: "connect { enabled = true }"})
	agent := c.addAgent(t)
	c.write(t, "old")
	client := c.consul(t, agent.URL, plain)
	require.NoError(t, client.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "web"}))
	require.NoError(t, c.API(t.Context(), http.MethodPut, "/v1/config", []byte(`{"Kind": "service-defaults", "Name": "web", "Protocol": "http"}`), nil))

	// Java's client and curl --http2 make this offer with every request.
	h2c := http.Header{"Connection": {"Upgrade, HTTP2-Settings"}, "Upgrade": {"h2c"}, "Http2-Settings": {"AAMAAABk"}}
	requests := map[string]request{
		"an offer of h2c": {path: "/v1/kv/" + watchedKey, header: h2c},
		"a POST":          {method: http.MethodPost, path: "/v1/discovery-chain/web", body: `{"OverrideProtocol": "tcp"}`},
		"a hash":          {path: "/v1/agent/service/web"},
	}
	routes := c.routes(t, agent.URL)
	for name, req := range requests {
		var first answer
		require.Eventually(t, func() bool { // a discovery chain needs the certificate authority, which starts late
			var err error
			first, err = routes[byPlain].send(t.Context(), req)
			return err == nil
		}, time.Minute, 100*time.Millisecond, name)
		since := "index=" + first.header.Get("X-Consul-Index")
		if hash := first.header.Get("X-Consul-ContentHash"); hash != "" {
			since = "hash=" + hash
		}
		req.path += fmt.Sprintf("?wait=%s&%s", wait, since)
		requests[name] = req
	}

	p, deadline := newPollers(t), time.Now().Add(wait)
	polls := map[way]map[string]*outcome{}
	for w, r := range routes {
		polls[w] = map[string]*outcome{}
		for name, req := range requests {
			polls[w][name] = p.start(func() (bool, error) { _, err := r.send(p.ctx, req); return true, err })
		}
	}
	time.Sleep(time.Second)
	require.NoError(t, agent.Restart())
	p.finish(deadline.Add(within(time.Second)))

	for name := range requests {
		t.Run(name, func(t *testing.T) {
			assert.NotEmpty(t, polls[byPlain][name].errors, "the control did not notice the restart")
			assertPunctual(t, polls[byHTTPAPI][name], deadline, lateBy)
			assertPunctual(t, polls[byProxy][name], deadline, lateBy)
		})
	}
}

func TestAddressesAsPeopleHaveThem(t *testing.T) {
	t.Parallel()
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		extra, page := "", "/ui/jobs"
		if product == localcluster.Consul {
			extra, page = "ui = true", "/ui/dc1/services"
		}
		c := startCluster(t, localcluster.Config{Product: product, Extra: extra})
		server := c.URLs()[0]

		// The web UI answers 200 to anything, so a write that goes there is lost.
		t.Run("copied from the browser", func(t *testing.T) {
			viaHTTPAPI := route{server, c.route(t, byHTTPAPI, server+page).http}
			for key, r := range map[string]route{"httpapi": viaHTTPAPI, "proxy": c.route(t, byProxy, server+page)} {
				require.NoError(t, c.store(t, r.address, r.http).put(t.Context(), key, "value"))
				value, _, err := c.store(t, server, plain).get(t.Context(), key, 0, 0)
				require.NoError(t, err)
				assert.Equal(t, "value", value, key)
			}
		})
		if product == localcluster.Consul { // nomad/api takes no prefix
			t.Run("beneath a gateway's own v1", func(t *testing.T) {
				gateway := startGateway(t, "/api/v1/proxy/namespaces/tools/services/consul:http", server)
				routes := c.routes(t, gateway)
				routes["httpapi with no Servers"] = route{gateway, c.httpapi(t, httpapi.Config{})}
				forEachWay(t, routes, func(t *testing.T, r route) {
					client := c.consul(t, r.address, r.http)
					assertMissingKeyIsPolled(t, consulStore{client})
					assertLogStreams(t, client, c.consul(t, server, plain))
				})
			})
		}
	})
}

// startGateway serves backEnd beneath prefix, and returns that address.
func startGateway(t *testing.T, prefix, backEnd string) string {
	target, err := url.Parse(backEnd)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval, forward.ErrorLog = -1, discardLog
	gateway := httptest.NewServer(http.StripPrefix(prefix, forward))
	t.Cleanup(gateway.Close)
	return gateway.URL + prefix
}

func assertMissingKeyIsPolled(t *testing.T, s store) {
	_, index, err := s.get(t.Context(), "missing", 0, 0)
	require.NoError(t, err)
	_, _, err = s.get(t.Context(), "missing", index, 500*time.Millisecond)
	assert.NoError(t, err)
}

// The log never ends, so a client that took it for an ordinary reply would show none of it.
func assertLogStreams(t *testing.T, client, other *consul.Client) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	newPollers(t).start(func() (bool, error) { // each request is logged
		time.Sleep(100 * time.Millisecond)
		_, err := other.Status().Leader()
		return ctx.Err() != nil, err
	})
	lines, err := client.Agent().Monitor("debug", ctx.Done(), new(consul.QueryOptions).WithContext(ctx))
	require.NoError(t, err)
	assert.NotEmpty(t, receive(t, lines))
}
