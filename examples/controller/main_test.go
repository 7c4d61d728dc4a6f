package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestDemonstration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out observe.Output

		require.NoError(t, demonstrate(t.Context(), controller{log: log.New(&out, "", 0)}))

		assert.Equal(t, `no servers given: watching three made-up ones in this process
summary: ready nodes 1, allocations running on them 0
"web.app[0]" appeared, and is "pending"
"web.app[1]" appeared, and is "pending"
summary: ready nodes 1, allocations running on them 0
"web.app[0]" is now "running"
"web.app[1]" is now "running"
summary: ready nodes 1, allocations running on them 2
killing the leader
"web.app[1]" is now "failed"
summary: ready nodes 1, allocations running on them 1
"web.app[1]" is gone
summary: ready nodes 1, allocations running on them 1
`, out.String())
	})
}

func TestADeniedTokenEndsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := clustertest.New(t, clustertest.Config{})
		clustertest.HandleQuery(clustertest.NewTable[[]string](cluster, nil), nomad.AllocationList, listAllocations)
		clustertest.HandleQuery(clustertest.NewTable(cluster, 0), nomad.NodeList, func(int, *nomad.ListRequest) (*nomad.NodeListReply, error) {
			return nil, errors.New("Permission denied")
		})

		err := controller{log: log.New(io.Discard, "", 0)}.run(t.Context(), nomad.Config{Client: cluster.ClientConfig()})

		assert.ErrorIs(t, err, rpc.ErrPermissionDenied)
	})
}

func TestNoDemonstrationForSomeoneWhoHasACluster(t *testing.T) {
	t.Setenv("PUNCTUAL_SERVERS", "")
	t.Setenv("NOMAD_ADDR", "http://127.0.0.1:4646")
	assert.ErrorContains(t, run(t.Context(), "", io.Discard), "PUNCTUAL_SERVERS")
}

func TestOnARealServer(t *testing.T) {
	cluster := localcluster.ForTest(t, localcluster.Config{})
	cfg := nomad.Config{Client: client.Config{Servers: cluster.Addrs()}}
	admin, err := nomad.New(cfg)
	require.NoError(t, err)
	defer admin.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var out observe.Output
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	running.Go(func() { assert.NoError(t, controller{log.New(&out, "", 0), listener}.run(ctx, cfg)) })
	prints := func(line string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Contains(t, out.String(), line) }, 30*time.Second, 20*time.Millisecond)
	}
	checker := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}
	readiness := func() int {
		response, err := checker.Get("http://" + listener.Addr().String())
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	prints("ready nodes 0")

	node := nomad.Node{
		ID: "11111111-1111-1111-1111-111111111111", SecretID: credentials.Secret("22222222-2222-2222-2222-222222222222"),
		Name: "n", Datacenter: "dc", Status: "ready", HTTPAddr: "127.0.0.1:1",
		Attributes: map[string]string{"driver.exec": "1", "nomad.version": "1.6.3"},
		NodeResources: nomad.NodeResources{
			CPU: nomad.NodeCPU{Shares: 1000}, Memory: nomad.NodeMemory{MemoryMB: 1000}, Disk: nomad.NodeDisk{DiskMB: 1000},
			Networks: []nomad.NodeNetwork{{Mode: "host", Device: "lo", IP: "127.0.0.1"}},
		},
	}
	_, err = admin.RegisterNode(ctx, nomad.NodeRegisterRequest{Node: node})
	require.NoError(t, err)
	task := nomad.Task{Name: "t", Driver: "exec", LogConfig: nomad.LogConfig{MaxFiles: 1, MaxFileSizeMB: 1}}
	_, err = admin.RegisterJob(ctx, nomad.JobRegisterRequest{Job: nomad.Job{
		ID: "web", Name: "web", Type: "service", Priority: 50, Datacenters: []string{"dc"},
		TaskGroups: []nomad.TaskGroup{{Name: "app", Count: 1, Tasks: []nomad.Task{task}}},
	}})
	require.NoError(t, err)
	prints(`"web.app[0]" appeared, and is "pending"`)

	listed, err := admin.Allocations(ctx, nomad.ListRequest{})
	require.NoError(t, err)
	update := nomad.AllocationUpdate{ID: listed.Allocations[0].ID, NodeID: node.ID, ClientStatus: "running"}
	_, err = admin.UpdateAllocations(ctx, nomad.AllocationUpdateRequest{Updates: []nomad.AllocationUpdate{update}})
	require.NoError(t, err)
	prints(`"web.app[0]" is now "running"`)
	prints("ready nodes 1, allocations running on them 1")
	assert.Equal(t, http.StatusOK, readiness())
}
