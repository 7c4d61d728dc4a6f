package consul_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
)

func TestCatalogAndHealthMatchTheHTTPAPI(t *testing.T) {
	s, web := sharedSite(t), unique()
	s.register(web, web+"-a", "", "passing", "blue", "http")
	s.register(web, web+"-b", "2001:db8::1", "warning", "http")
	ours := map[string]string{"of": web}

	nodes, err := s.Nodes(t.Context(), consul.NodeListRequest{NodeMeta: ours})
	require.NoError(t, err)
	assert.Len(t, nodes.Nodes, 2)
	assert.Equal(t, overHTTP[[]consul.Node](s, "/v1/catalog/nodes?node-meta=of:"+web), nodes.Nodes)
	nodes, err = s.Nodes(t.Context(), consul.NodeListRequest{Filter: `Node == "` + web + `-b"`})
	require.NoError(t, err)
	assert.Len(t, nodes.Nodes, 1)

	names, err := s.ServiceNames(t.Context(), consul.ServiceListRequest{NodeMeta: ours})
	require.NoError(t, err)
	assert.Len(t, names.Services, 1)
	assert.ElementsMatch(t, []string{"blue", "http"}, names.Services[web])
	assert.ElementsMatch(t, overHTTP[map[string][]string](s, "/v1/catalog/services")[web], names.Services[web])

	service, err := s.Service(t.Context(), consul.ServiceRequest{ServiceName: web})
	require.NoError(t, err)
	assert.Len(t, service.Instances, 2)
	assert.Equal(t, overHTTP[[]consul.ServiceInstance](s, "/v1/catalog/service/"+web), service.Instances)

	health, err := s.Health(t.Context(), consul.ServiceRequest{ServiceName: web})
	require.NoError(t, err)
	assert.Equal(t, overHTTP[[]consul.InstanceHealth](s, "/v1/health/service/"+web), health.Instances)
	passing := map[string]bool{}
	for _, instance := range health.Instances {
		passing[instance.HostPort()] = instance.Passing()
	}
	assert.Equal(t, map[string]bool{"192.0.2.1:80": true, "[2001:db8::1]:80": false}, passing)
}

func TestChoosingInstances(t *testing.T) {
	s, web := sharedSite(t), unique()
	s.register(web, web+"-a", "", "passing", "blue", "http")
	s.register(web, web+"-b", "", "passing", "http")

	for name, tc := range map[string]struct {
		req  consul.ServiceRequest
		want int
	}{
		"one tag":         {consul.ServiceRequest{ServiceName: web, Tags: []string{"http"}}, 2},
		"every tag":       {consul.ServiceRequest{ServiceName: web, Tags: []string{"http", "blue"}}, 1},
		"node metadata":   {consul.ServiceRequest{ServiceName: web, NodeMeta: map[string]string{"name": web + "-b"}}, 1},
		"no such service": {consul.ServiceRequest{ServiceName: unique()}, 0},
	} {
		service, err := s.Service(t.Context(), tc.req)
		require.NoError(t, err, name)
		assert.Len(t, service.Instances, tc.want, name)
		health, err := s.Health(t.Context(), tc.req)
		require.NoError(t, err, name)
		assert.Len(t, health.Instances, tc.want, name)
	}

	health, err := s.Health(t.Context(), consul.ServiceRequest{ServiceName: web, Filter: `"blue" not in Service.Tags`})
	require.NoError(t, err)
	require.Len(t, health.Instances, 1)
	assert.Equal(t, web+"-b", health.Instances[0].Node.Node)
}

func TestCatalogAndHealthWatches(t *testing.T) {
	s, web := sharedSite(t), unique()
	blue := consul.ServiceRequest{ServiceName: web, Tags: []string{"blue"}}
	nodes := pull(t, func(ctx context.Context) consul.Updates[consul.NodeListReply] {
		return s.WatchNodes(ctx, consul.NodeListRequest{NodeMeta: map[string]string{"of": web}})
	})
	names := pull(t, func(ctx context.Context) consul.Updates[consul.ServiceListReply] {
		return s.WatchServiceNames(ctx, consul.ServiceListRequest{})
	})
	service := pull(t, func(ctx context.Context) consul.Updates[consul.ServiceReply] { return s.WatchService(ctx, blue) })
	health := pull(t, func(ctx context.Context) consul.Updates[consul.HealthReply] { return s.WatchHealth(ctx, blue) })
	nodes(func(r *consul.NodeListReply) bool { return len(r.Nodes) == 0 })
	names(func(r *consul.ServiceListReply) bool { return r.Services[web] == nil })
	service(func(r *consul.ServiceReply) bool { return len(r.Instances) == 0 })
	health(func(r *consul.HealthReply) bool { return len(r.Instances) == 0 })

	s.register(web, web+"-a", "", "passing", "green")
	s.register(web, web+"-b", "", "passing", "blue")

	nodes(func(r *consul.NodeListReply) bool { return len(r.Nodes) == 2 })
	names(func(r *consul.ServiceListReply) bool { return len(r.Services[web]) == 2 })
	assert.Len(t, service(func(r *consul.ServiceReply) bool { return len(r.Instances) > 0 }).Instances, 1)
	assert.Len(t, health(func(r *consul.HealthReply) bool { return len(r.Instances) > 0 }).Instances, 1)

	s.register(web, web+"-b", "", "critical", "blue")
	health(func(r *consul.HealthReply) bool { return !r.Instances[0].Passing() })
}

func TestAMethodAndAFieldOfTheUsersOwn(t *testing.T) {
	s, web := sharedSite(t), unique()
	s.register(web, web+"-a", "", "critical")

	reply, err := client.Call(t.Context(), s.RPC(), ChecksInState, ChecksRequest{State: "critical"})

	require.NoError(t, err)
	statusOn := map[string]string{}
	for _, check := range reply.HealthChecks {
		statusOn[check.Node] = check.Status
	}
	assert.Equal(t, "critical", statusOn[web+"-a"])
}
