package consul_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// These tests imitate versions of Consul that were not run. Their replies are maps, so that
// the names on the wire do not come from the types under test.

type object = map[string]any

// withReplies serves a fixed reply for each method.
func withReplies(t *testing.T, replies map[string]object, test func(*testing.T, *clustertest.Cluster, *consul.Client)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := clustertest.New(t, clustertest.Config{Dialect: rpc.Consul})
		for method, reply := range replies {
			clustertest.Handle(cluster, rpc.Read[query.Options, object](method), func(context.Context, *query.Options) (*object, error) { return &reply, nil })
		}
		test(t, cluster, connect(t, consul.Config{Client: cluster.ClientConfig()}))
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// first returns what a watch yields first.
func first[Reply any](updates consul.Updates[Reply]) (*Reply, error) {
	for update, err := range updates {
		return update.Reply, err
	}
	panic("the watch yielded nothing")
}

func TestAServiceWithSeveralPortsGivesItsDefaultOne(t *testing.T) {
	ports := []object{{"Name": "metrics", "Port": 9090, "Default": false}, {"Name": "http", "Port": 8080, "Default": true}}
	want := []consul.Port{{Name: "metrics", Port: 9090}, {Name: "http", Port: 8080, Default: true}}
	withReplies(t, map[string]object{
		"Catalog.ServiceNodes": {"ServiceNodes": []object{{"ServicePort": 0, "ServicePorts": ports}}},
		"Health.ServiceNodes":  {"Nodes": []object{{"Service": object{"Address": "192.0.2.1", "Port": 0, "Ports": ports}}}},
	}, func(t *testing.T, _ *clustertest.Cluster, c *consul.Client) {
		ctx, web := t.Context(), consul.ServiceRequest{ServiceName: "web"}
		for _, reply := range []*consul.ServiceReply{must(c.Service(ctx, web)), must(first(c.WatchService(ctx, web)))} {
			assert.Equal(t, []consul.ServiceInstance{{ServicePort: 8080, ServicePorts: want}}, reply.Instances)
		}
		for _, reply := range []*consul.HealthReply{must(c.Health(ctx, web)), must(first(c.WatchHealth(ctx, web)))} {
			assert.Equal(t, consul.Service{Address: "192.0.2.1", Port: 8080, Ports: want}, reply.Instances[0].Service)
		}
		assert.Equal(t, "192.0.2.1:8080", must(client.Call(ctx, c.RPC(), consul.HealthGet, web)).Instances[0].HostPort())
	})
}

func TestAListSaysThatACLsFilteredIt(t *testing.T) {
	filtered := object{"ResultsFilteredByACLs": true}
	withReplies(t, map[string]object{
		"KVS.List": filtered, "Catalog.ListNodes": filtered, "Catalog.ListServices": filtered, "Catalog.ServiceNodes": filtered, "Health.ServiceNodes": filtered,
	}, func(t *testing.T, _ *clustertest.Cluster, c *consul.Client) {
		ctx, web := t.Context(), consul.ServiceRequest{ServiceName: "web"}
		assert.True(t, must(c.Keys(ctx, consul.KeyListRequest{})).ResultsFilteredByACLs)
		assert.True(t, must(c.Nodes(ctx, consul.NodeListRequest{})).ResultsFilteredByACLs)
		assert.True(t, must(c.ServiceNames(ctx, consul.ServiceListRequest{})).ResultsFilteredByACLs)
		assert.True(t, must(c.Service(ctx, web)).ResultsFilteredByACLs)
		assert.True(t, must(c.Health(ctx, web)).ResultsFilteredByACLs)
	})
}

func TestAWriteThatANewerServerRefusesIsSentAgain(t *testing.T) {
	for _, text := range []string{
		"rpc error getting client: failed to start stream: session shutdown",
		"rpc error making call: please resubmit call for rechunking",
		"rate limit exceeded, try again later or against a different server",
	} {
		withReplies(t, nil, func(t *testing.T, cluster *clustertest.Cluster, c *consul.Client) {
			clustertest.Handle(cluster, consul.KeyApply, func(context.Context, *consul.KeyApplyRequest) (*bool, error) { return nil, nil })
			cluster.FailNext(consul.KeyApply, 1, text)

			require.NoError(t, c.PutKey(t.Context(), consul.KeyPutRequest{Key: "a"}), text)
			assert.Len(t, cluster.Requests(consul.KeyApply), 2)
		})
	}
}
