package interop_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/child"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/watch"
)

const manyServices = 300

func (c *cluster) addInstance(t *testing.T, service, id string) {
	require.NoError(t, c.API(t.Context(), http.MethodPut, "/v1/catalog/register",
		map[string]any{"Node": id, "Address": "127.0.0.1", "Service": map[string]any{"Service": service}}, nil))
}

func startCatalog(t *testing.T, config localcluster.Config) *cluster {
	c := startCluster(t, config)
	for i := range manyServices {
		c.addInstance(t, fmt.Sprint("s", i), fmt.Sprint("n", i))
	}
	return c
}

func TestEveryServiceIsFollowed(t *testing.T) {
	ca := setTLSVariables(t)
	config := localcluster.Config{Product: localcluster.Consul}
	overHTTP := func(t *testing.T, c *cluster, changeWithin time.Duration) {
		api := c.consul(t, c.URLs()[0], c.httpapi(t, httpapi.Config{}))
		names := watch.Share(t.Context(), httpapi.Source(func(ctx context.Context, _ int, index uint64) ([]string, uint64, error) {
			tags, meta, err := api.Catalog().Services((&consulapi.QueryOptions{WaitIndex: index}).WithContext(ctx))
			if err != nil {
				return nil, 0, err
			}
			return slices.Sorted(maps.Keys(tags)), meta.LastIndex, nil
		}), 0)
		health := httpapi.Source(func(ctx context.Context, name string, index uint64) ([]*consulapi.ServiceEntry, uint64, error) {
			entries, meta, err := api.Health().Service(name, "", false, (&consulapi.QueryOptions{WaitIndex: index}).WithContext(ctx))
			if err != nil {
				return nil, 0, err
			}
			return entries, meta.LastIndex, nil
		})
		all := watch.Each(t.Context(), names, func(n *[]string) []string { return *n }, health, func(name string) string { return name })
		timeCatalog(t, c, all, func(entries *[]*consulapi.ServiceEntry) int { return len(*entries) }, changeWithin)
	}

	t.Run("HTTP", func(t *testing.T) { overHTTP(t, startCatalog(t, config), 3*time.Second) })
	t.Run("HTTPS", func(t *testing.T) { overHTTP(t, startCatalog(t, secured(config, ca)), 100*time.Millisecond) })
	t.Run("RPC", func(t *testing.T) {
		c := startCatalog(t, config)
		typed, err := consul.New(consul.Config{Client: client.Config{Servers: c.Addrs()}})
		require.NoError(t, err)
		defer typed.Close()
		names := watch.Share(t.Context(), typed.WatchServiceNames, consul.ServiceListRequest{})
		all := watch.Each(t.Context(), names, func(r *consul.ServiceListReply) []string { return slices.Collect(maps.Keys(r.Services)) },
			typed.WatchHealth, func(name string) consul.ServiceRequest { return consul.ServiceRequest{ServiceName: name} })
		timeCatalog(t, c, all, func(r *consul.HealthReply) int { return len(r.Instances) }, 100*time.Millisecond)
	})
}

// timeCatalog counts a change from the acknowledgement of its write.
func timeCatalog[Reply any](t *testing.T, c *cluster, all *watch.Shared[map[string]*Reply], instances func(*Reply) int, changeWithin time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	next, stop := iter.Pull2(all.Updates(ctx))
	defer stop()
	state := func() map[string]*Reply {
		update, err, ok := next()
		require.True(t, ok)
		require.NoError(t, err)
		return *update.Reply
	}
	start := time.Now()
	require.GreaterOrEqual(t, len(state()), manyServices)
	first, slowest, changes := time.Since(start), time.Duration(0), 3
	if *full {
		changes = 20
	}
	for i := range changes {
		time.Sleep(300 * time.Millisecond)
		name := fmt.Sprint("s", i*manyServices/changes)
		c.addInstance(t, name, "second-"+name)
		start := time.Now()
		for seen := 0; seen < 2; {
			seen = instances(state()[name])
		}
		slowest = max(slowest, time.Since(start))
	}
	t.Logf("the first state took %v, and the slowest of %d changes %v", first, changes, slowest)
	assert.Less(t, first, within(5*time.Second))
	assert.Less(t, slowest, within(changeWithin))
	assert.Less(t, time.Since(all.Status().FreshAt), within(4*time.Second))
}

func TestTheCatalogExample(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "catalog")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-C", "../examples/catalog", "-o", program).CombinedOutput()
	require.NoError(t, err, "%s", out)
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul})
	p := child.ForTest(t, []string{"CONSUL_HTTP_ADDR=" + c.URLs()[0]}, program)

	for i, id := range []string{"a", "b"} {
		c.addInstance(t, "web", id)
		require.Eventually(t, func() bool { return strings.Contains(p.Output(), fmt.Sprintf(`"web" has %d healthy`, i+1)) }, time.Minute, 20*time.Millisecond)
	}
}
