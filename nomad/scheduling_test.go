package nomad_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/nomad"
)

// rollingJob is the job "web", which gets a deployment.
func (s *site) rollingJob(count int) nomad.Job {
	job := s.job("web", count)
	job.TaskGroups[0].Update = &nomad.UpdateStrategy{
		MaxParallel: 1, HealthCheck: "manual", MinHealthyTime: time.Second,
		HealthyDeadline: time.Minute, ProgressDeadline: 10 * time.Minute, Stagger: time.Second,
	}
	return job
}

func (s *site) report(scope nomad.Scope, update nomad.AllocationUpdate) {
	s.t.Helper()
	reply, err := s.UpdateAllocations(s.t.Context(), nomad.AllocationUpdateRequest{Scope: scope, Updates: []nomad.AllocationUpdate{update}})
	require.NoError(s.t, err)
	assert.NotZero(s.t, reply.Index)
}

func TestNodesMatchTheHTTPAPI(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	node, scope := s.addNode()

	got := replyAsHTTP(s, "/v1/node/"+node.ID, s.Node, nomad.NodeRequest{NodeID: node.ID}, func(r *nomad.NodeReply) *nomad.Node { return r.Node })
	assert.Equal(t, node.NodeResources, got.NodeResources)
	assert.Empty(t, got.SecretID)
	stubs := replyAsHTTP(s, "/v1/nodes?prefix="+node.ID[:8], s.Nodes, nomad.ListRequest{Prefix: node.ID[:8]},
		func(r *nomad.NodeListReply) []nomad.NodeStub { return r.Nodes })
	require.Len(t, stubs, 1)
	assert.Equal(t, "small", stubs[0].NodeClass)

	setStatus := func(status string) *nomad.NodeUpdateReply {
		reply, err := s.clientWith("").UpdateNodeStatus(ctx, nomad.NodeStatusRequest{Scope: scope, NodeID: node.ID, Status: status})
		require.NoError(t, err)
		assert.Equal(t, status, overHTTP[nomad.Node](t, s, "/v1/node/"+node.ID).Status)
		return reply
	}
	beat := setStatus("ready")
	assert.GreaterOrEqual(t, beat.HeartbeatTTL, 10*time.Second)
	assert.Equal(t, s.cluster.Addrs()[0], beat.LeaderRPCAddr)
	assert.Equal(t, []nomad.ServerInfo{{RPCAdvertiseAddr: beat.LeaderRPCAddr, Datacenter: "dc1"}}, beat.Servers)

	follows(t, func(ctx context.Context) nomad.Updates[nomad.NodeReply] {
		return s.WatchNode(ctx, nomad.NodeRequest{NodeID: node.ID})
	}, func() { setStatus("down") }, func(r *nomad.NodeReply) bool { return r.Node.Status == "down" })
	follows(t, func(ctx context.Context) nomad.Updates[nomad.NodeListReply] {
		return s.WatchNodes(ctx, nomad.ListRequest{Prefix: node.ID[:8]})
	}, func() { setStatus("ready") }, func(r *nomad.NodeListReply) bool { return r.Nodes[0].Status == "ready" })
}

func TestAllocationsMatchTheHTTPAPI(t *testing.T) {
	s := sharedSite(t)
	node, scope := s.addNode()
	id := s.place(s.rollingJob(2))[0].ID
	tasks := map[string]nomad.TaskState{"t": {State: "running", Restarts: 2, StartedAt: time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)}}

	follows(t, func(ctx context.Context) nomad.Updates[nomad.AllocationReply] {
		return s.WatchAllocation(ctx, nomad.AllocationRequest{AllocID: id})
	}, func() {
		s.report(scope, nomad.AllocationUpdate{ID: id, NodeID: node.ID, ClientStatus: "running", TaskStates: tasks})
	}, func(r *nomad.AllocationReply) bool { return r.Allocation.ClientStatus == "running" })

	got := replyAsHTTP(s, "/v1/allocation/"+id, s.Allocation, nomad.AllocationRequest{AllocID: id},
		func(r *nomad.AllocationReply) *nomad.Allocation {
			declared(r.Allocation.Job)
			return r.Allocation
		})
	assert.Equal(t, tasks, got.TaskStates)
	assert.Equal(t, "web", got.Job.ID)
	assert.NotEmpty(t, got.DeploymentID)

	listed := func(r *nomad.AllocationListReply) []nomad.Allocation { return r.Allocations }
	assert.Len(t, replyAsHTTP(s, "/v1/allocations", s.Allocations, nomad.ListRequest{}, listed), 2)
	assert.Len(t, replyAsHTTP(s, "/v1/job/web/allocations", s.JobAllocations, nomad.JobAllocationsRequest{JobID: "web"}, listed), 2)

	agent := s.clientWith("")
	assigned, err := agent.ClientAllocations(t.Context(), nomad.ClientAllocationsRequest{NodeID: node.ID, SecretID: node.SecretID})
	require.NoError(t, err)
	want := map[string]uint64{}
	for _, alloc := range overHTTP[[]nomad.Allocation](t, s, "/v1/node/"+node.ID+"/allocations") {
		want[alloc.ID] = alloc.AllocModifyIndex
	}
	assert.Len(t, want, 2)
	assert.Equal(t, want, assigned.Allocations)
	_, err = agent.ClientAllocations(t.Context(), nomad.ClientAllocationsRequest{NodeID: node.ID, SecretID: "wrong"})
	assert.Regexp(t, "Permission denied|secret ID does not match", err, "the text depends on Nomad's version")

	replyAsHTTP(s, "/v1/allocation/"+id, agent.AllocationBatch, nomad.AllocationBatchRequest{Scope: scope, AllocIDs: []string{id}},
		func(r *nomad.AllocationBatchReply) nomad.Allocation {
			declared(r.Allocations[0].Job)
			return r.Allocations[0]
		})
	partly, err := agent.AllocationBatch(t.Context(), nomad.AllocationBatchRequest{Scope: scope, AllocIDs: []string{id, uuid()}})
	require.NoError(t, err)
	assert.Empty(t, partly.Allocations)
}

func TestAllocationWatchesHearOfNewWork(t *testing.T) {
	s := sharedSite(t)
	node, _ := s.addNode()
	scale := func(count int) func() { return func() { s.register(s.job("web", count)) } }

	follows(t, func(ctx context.Context) nomad.Updates[nomad.ClientAllocationsReply] {
		return s.WatchClientAllocations(ctx, nomad.ClientAllocationsRequest{NodeID: node.ID, SecretID: node.SecretID})
	}, scale(1), func(r *nomad.ClientAllocationsReply) bool { return len(r.Allocations) == 1 })
	follows(t, func(ctx context.Context) nomad.Updates[nomad.AllocationListReply] {
		return s.WatchAllocations(ctx, nomad.ListRequest{})
	}, scale(2), func(r *nomad.AllocationListReply) bool { return len(r.Allocations) == 2 })
	follows(t, func(ctx context.Context) nomad.Updates[nomad.AllocationListReply] {
		return s.WatchJobAllocations(ctx, nomad.JobAllocationsRequest{JobID: "web"})
	}, scale(3), func(r *nomad.AllocationListReply) bool { return len(r.Allocations) == 3 })
}

func TestEvaluationsMatchTheHTTPAPI(t *testing.T) {
	s := sharedSite(t)
	isBlocked := func(e nomad.Evaluation) bool { return e.Status == "blocked" }
	follows(t, func(ctx context.Context) nomad.Updates[nomad.EvaluationListReply] {
		return s.WatchEvaluations(ctx, nomad.ListRequest{})
	}, func() { s.register(s.job("web", 1)) }, func(r *nomad.EvaluationListReply) bool {
		return slices.ContainsFunc(r.Evaluations, isBlocked)
	})

	all := replyAsHTTP(s, "/v1/evaluations", s.Evaluations, nomad.ListRequest{},
		func(r *nomad.EvaluationListReply) []nomad.Evaluation { return r.Evaluations })
	req := nomad.EvaluationRequest{EvalID: all[slices.IndexFunc(all, isBlocked)].ID}
	got := replyAsHTTP(s, "/v1/evaluation/"+req.EvalID, s.Evaluation, req, func(r *nomad.EvaluationReply) *nomad.Evaluation { return r.Evaluation })
	assert.Equal(t, "web", got.JobID)

	follows(t, func(ctx context.Context) nomad.Updates[nomad.EvaluationReply] { return s.WatchEvaluation(ctx, req) },
		func() { s.addNode() }, func(r *nomad.EvaluationReply) bool { return !isBlocked(*r.Evaluation) })
}

func TestDeploymentsMatchTheHTTPAPI(t *testing.T) {
	s := sharedSite(t)
	s.addNode()
	follows(t, func(ctx context.Context) nomad.Updates[nomad.DeploymentListReply] {
		return s.WatchDeployments(ctx, nomad.ListRequest{})
	}, func() { s.place(s.rollingJob(2)) }, func(r *nomad.DeploymentListReply) bool { return len(r.Deployments) == 1 })

	all := replyAsHTTP(s, "/v1/deployments", s.Deployments, nomad.ListRequest{},
		func(r *nomad.DeploymentListReply) []nomad.Deployment { return r.Deployments })
	req := nomad.DeploymentRequest{DeploymentID: all[0].ID}
	got := replyAsHTTP(s, "/v1/deployment/"+req.DeploymentID, s.Deployment, req, func(r *nomad.DeploymentReply) *nomad.Deployment { return r.Deployment })
	assert.Equal(t, nomad.DeploymentState{DesiredTotal: 2, PlacedAllocs: 2}, got.TaskGroups["g"])

	follows(t, func(ctx context.Context) nomad.Updates[nomad.DeploymentReply] { return s.WatchDeployment(ctx, req) },
		func() { s.put("/v1/deployment/fail/"+req.DeploymentID+"?namespace="+s.name, nil, nil) },
		func(r *nomad.DeploymentReply) bool { return r.Deployment.Status == "failed" })
}

func TestMissingItemsAreNil(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()

	alloc, err := s.Allocation(ctx, nomad.AllocationRequest{AllocID: uuid()})
	require.NoError(t, err)
	assert.Nil(t, alloc.Allocation)
	node, err := s.Node(ctx, nomad.NodeRequest{NodeID: uuid()})
	require.NoError(t, err)
	assert.Nil(t, node.Node)
	eval, err := s.Evaluation(ctx, nomad.EvaluationRequest{EvalID: uuid()})
	require.NoError(t, err)
	assert.Nil(t, eval.Evaluation)
	deployment, err := s.Deployment(ctx, nomad.DeploymentRequest{DeploymentID: uuid()})
	require.NoError(t, err)
	assert.Nil(t, deployment.Deployment)
}
