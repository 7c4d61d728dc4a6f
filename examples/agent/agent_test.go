package main

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// recorder is a driver that remembers what it was told.
type recorder struct {
	mu      sync.Mutex
	running map[string]bool
	starts  int
}

func (r *recorder) start(alloc nomad.Allocation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[alloc.ID] = true
	r.starts++
}

func (r *recorder) stop(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.running, id)
}

func (r *recorder) state() (running []string, starts int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.running)), r.starts
}

// startAgent runs an agent until the test ends or stop is called.
func startAgent(t *testing.T, cfg client.Config) (a *agent, work *recorder, stop func() error) {
	c, err := nomad.New(nomad.Config{Client: cfg})
	require.NoError(t, err)
	work = &recorder{running: map[string]bool{}}
	a = &agent{client: c, node: newNode("n", "dc1"), driver: work, log: hclog.New(&hclog.LoggerOptions{Output: t.Output()})}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- a.run(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		defer c.Close()
		return <-done
	})
	t.Cleanup(func() { _ = stop() })
	return a, work, stop
}

func TestAgentStaysRightWhileRealServersAreKilled(t *testing.T) {
	ctx := t.Context()
	cluster := localcluster.ForTest(t, localcluster.Config{Servers: 3, ACL: true})
	cfg := client.Config{Servers: cluster.Addrs()}
	var mu sync.Mutex
	var inUse string
	cfg.Hooks.Attempt = func(e client.AttemptEvent) {
		mu.Lock()
		defer mu.Unlock()
		if e.Err == nil {
			inUse = e.Server
		}
	}
	a, work, stop := startAgent(t, cfg)

	// scale works through the HTTP API, and waits until that and the driver agree.
	scale := func(count int) {
		job := map[string]any{"ID": "web", "Datacenters": []string{"dc1"}, "TaskGroups": []any{map[string]any{
			"Name": "g", "Count": count, "Update": map[string]any{"MaxParallel": 0},
			"Tasks": []any{map[string]any{"Name": "t", "Driver": "exec"}},
		}}}
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.NoError(t, cluster.API(ctx, http.MethodPut, "/v1/jobs", map[string]any{"Job": job}, nil))
		}, time.Minute, 100*time.Millisecond)
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			var allocs []struct{ ID, DesiredStatus, ClientStatus string }
			require.NoError(t, cluster.API(ctx, http.MethodGet, "/v1/job/web/allocations", nil, &allocs))
			var wanted []string
			for _, alloc := range allocs {
				assert.Equal(t, map[string]string{"run": "running", "stop": "complete"}[alloc.DesiredStatus], alloc.ClientStatus)
				if alloc.DesiredStatus == "run" {
					wanted = append(wanted, alloc.ID)
				}
			}
			running, _ := work.state()
			assert.Len(t, wanted, count)
			assert.ElementsMatch(t, wanted, running)

			// An evaluation that dies with its server holds up the job for a minute.
			var evals []struct{ Status string }
			require.NoError(t, cluster.API(ctx, http.MethodGet, "/v1/job/web/evaluations", nil, &evals))
			assert.NotContains(t, evals, struct{ Status string }{"pending"})
		}, time.Minute, 100*time.Millisecond)
	}

	scale(3)

	leader, err := cluster.Leader(ctx)
	require.NoError(t, err)
	leader.Kill()
	scale(5)
	require.NoError(t, leader.Restart())
	require.NoError(t, cluster.Wait(ctx))

	mu.Lock()
	own := cluster.Server(inUse)
	mu.Unlock()
	own.Kill()
	time.Sleep(2 * time.Second) // or the leader may hand the next evaluation to its dead scheduler
	scale(2)

	require.NoError(t, stop())
	running, starts := work.state()
	assert.Empty(t, running)
	assert.Equal(t, 5, starts, "nothing was started twice")
	var node struct{ Status string }
	require.NoError(t, cluster.API(ctx, http.MethodGet, "/v1/node/"+a.node.ID, nil, &node))
	assert.Equal(t, "down", node.Status)
}

const fakeTTL = 10 * time.Second

// fakeNode is what a fake cluster knows of its one node, which has one allocation.
type fakeNode struct {
	status      string // empty until it registers
	heard       time.Time
	longestWait time.Duration
	allocStatus string
	dangling    bool // it is also assigned an allocation that does not exist
}

func startFake(t *testing.T) (*clustertest.Cluster, *clustertest.Table[fakeNode]) {
	cluster := clustertest.New(t, clustertest.Config{})
	table := clustertest.NewTable(cluster, fakeNode{allocStatus: "pending"})
	beat := func(n fakeNode, status string) (fakeNode, *nomad.NodeUpdateReply, error) {
		if n.status != "" {
			n.longestWait = max(n.longestWait, time.Since(n.heard))
		}
		n.status, n.heard = status, time.Now()
		return n, &nomad.NodeUpdateReply{HeartbeatTTL: fakeTTL}, nil
	}
	clustertest.HandleWrite(table, nomad.NodeRegister, func(n fakeNode, _ uint64, req *nomad.NodeRegisterRequest) (fakeNode, *nomad.NodeUpdateReply, error) {
		return beat(n, req.Node.Status)
	})
	clustertest.HandleWrite(table, nomad.NodeUpdateStatus, func(n fakeNode, _ uint64, req *nomad.NodeStatusRequest) (fakeNode, *nomad.NodeUpdateReply, error) {
		if n.status == "" {
			return n, nil, errors.New("node not found")
		}
		return beat(n, req.Status)
	})
	clustertest.HandleWrite(table, nomad.NodeUpdateAllocations, func(n fakeNode, _ uint64, req *nomad.AllocationUpdateRequest) (fakeNode, *nomad.WriteReply, error) {
		n.allocStatus = req.Updates[0].ClientStatus
		return n, &nomad.WriteReply{}, nil
	})
	clustertest.HandleQuery(table, nomad.NodeClientAllocations, func(n fakeNode, _ *nomad.ClientAllocationsRequest) (*nomad.ClientAllocationsReply, error) {
		if n.status == "" {
			return &nomad.ClientAllocationsReply{}, nil
		}
		if n.dangling {
			return &nomad.ClientAllocationsReply{Allocations: assignment{"a": 2, "gone": 2}}, nil
		}
		// As on a real server, heartbeats and reports do not move this index.
		return &nomad.ClientAllocationsReply{Meta: query.Meta{Index: 2}, Allocations: assignment{"a": 2}}, nil
	})
	clustertest.HandleQuery(table, nomad.AllocationGetBatch, func(n fakeNode, _ *nomad.AllocationBatchRequest) (*nomad.AllocationBatchReply, error) {
		return &nomad.AllocationBatchReply{Allocations: []nomad.Allocation{{ID: "a", DesiredStatus: "run", ClientStatus: n.allocStatus}}}, nil
	})
	return cluster, table
}

func TestHeartbeatsStayWithinTheirTTLWhileLeadersDie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, table := startFake(t)
		_, work, stop := startAgent(t, cluster.ClientConfig())

		for range 20 {
			time.Sleep(13 * time.Second)
			leader := cluster.Leader()
			cluster.Kill(leader)
			time.Sleep(4 * time.Second)
			cluster.Restart(leader)
		}

		require.NoError(t, stop())
		assert.Less(t, table.Get().longestWait, fakeTTL)
		assert.Equal(t, "down", table.Get().status)
		_, starts := work.state()
		assert.Equal(t, 1, starts)
	})
}

func TestWorkOutlastsAnOutageAndEmptyServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, _ := startFake(t)
		_, work, _ := startAgent(t, cluster.ClientConfig())
		time.Sleep(time.Second)

		cluster.Kill()
		time.Sleep(2 * time.Minute)
		cluster.Empty()
		cluster.Restart()
		time.Sleep(10 * time.Minute)

		running, starts := work.state()
		assert.Equal(t, []string{"a"}, running)
		assert.Equal(t, 1, starts)
	})
}

func TestTheFirstAssignmentIsNotThatOfAServerThatIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, table := startFake(t)
		table.Set(fakeNode{status: "ready", dangling: true})
		time.Sleep(time.Second)
		cfg := cluster.ClientConfig()
		cfg.Servers = cluster.Followers()[:1]
		cluster.Lag(cfg.Servers...)
		table.Set(fakeNode{status: "ready"})
		c, err := nomad.New(nomad.Config{Client: cfg})
		require.NoError(t, err)
		defer c.Close()
		a := &agent{client: c, node: newNode("n", "dc1"), log: hclog.NewNullLogger()}

		assignments := make(chan assignment, 1)
		go a.watch(t.Context(), assignments)

		assert.Equal(t, assignment{"a": 2}, <-assignments)
	})
}

// Since Nomad 2.0.1, a batch has the allocations that exist even if one does not.
func TestAMissingAllocationDoesNotHoldUpTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, table := startFake(t)
		table.Set(fakeNode{allocStatus: "pending", dangling: true})
		_, work, _ := startAgent(t, cluster.ClientConfig())
		time.Sleep(retryPause / 2)

		running, _ := work.state()
		assert.Equal(t, []string{"a"}, running)
	})
}

func TestWritesOfUnknownOutcomeAreRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, table := startFake(t)
		cluster.FailNext(nomad.NodeRegister, 2, "rpc error: EOF")
		cluster.FailNext(nomad.NodeUpdateAllocations, 2, "leadership lost while committing log")
		_, _, stop := startAgent(t, cluster.ClientConfig())
		time.Sleep(time.Minute + time.Second)
		assert.Equal(t, "running", table.Get().allocStatus)

		cluster.FailNext(nomad.NodeUpdateStatus, 2, "rpc error: EOF")
		require.NoError(t, stop())
		assert.Equal(t, "down", table.Get().status)
	})
}

func TestForgottenNodeRegistersAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, table := startFake(t)
		startAgent(t, cluster.ClientConfig())
		time.Sleep(time.Minute)

		table.Set(fakeNode{})
		time.Sleep(fakeTTL)

		assert.Equal(t, "ready", table.Get().status)
	})
}

func TestRefusedRegistrationEndsTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, _ := startFake(t)
		cluster.FailNext(nomad.NodeRegister, 1, "missing datacenter for client registration")
		_, _, stop := startAgent(t, cluster.ClientConfig())
		time.Sleep(time.Minute)

		assert.ErrorContains(t, stop(), "missing datacenter")
	})
}

func TestLeavingADeadClusterIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, _ := startFake(t)
		_, work, stop := startAgent(t, cluster.ClientConfig())
		time.Sleep(time.Second)
		cluster.Kill()
		start := time.Now()

		require.ErrorContains(t, stop(), "leave")

		assert.LessOrEqual(t, time.Since(start), leaveTimeout)
		running, _ := work.state()
		assert.Empty(t, running)
	})
}
