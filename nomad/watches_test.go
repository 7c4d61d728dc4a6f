package nomad_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/watchtest"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// A program may declare any query for itself. These two types fit them all.
type (
	ownRequest struct {
		query.Options
		nomad.Scope
		JobID, AllocID, EvalID, DeploymentID, NodeID string
		Diffs                                        bool
	}
	ownReply struct {
		query.Meta
		Rest []byte `keep:"unknown"`
	}
)

func (s *site) compareOwn(w *watchtest.Watches, req ownRequest, methods ...string) {
	for _, name := range methods {
		method := rpc.Query[ownRequest, ownReply](name)
		watchtest.Compare(w, name, func(ctx context.Context, req ownRequest) (*ownReply, error) {
			return nomad.Call(ctx, s.Client, method, req)
		},
			func(ctx context.Context, req ownRequest, opts ...client.WatchOption) nomad.Updates[ownReply] {
				return nomad.Watch(ctx, s.Client, method, req, opts...)
			}, req)
	}
}

// compareSnapshots takes the first snapshot of a new WatchServices for a plain read.
func (s *site) compareSnapshots(w *watchtest.Watches) {
	type snapshot struct {
		query.Meta
		Services []nomad.Service
	}
	watch := func(ctx context.Context, req nomad.ListRequest, opts ...client.WatchOption) nomad.Updates[snapshot] {
		return func(yield func(client.Update[snapshot], error) bool) {
			for got, err := range nomad.WatchServices(ctx, s.Client, nomad.ServiceSelector{AllowStale: req.AllowStale}, opts...) {
				if !yield(client.Update[snapshot]{Reply: &snapshot{query.Meta{Index: got.Index}, got.Services}}, err) {
					return
				}
			}
		}
	}
	watchtest.Compare(w, "WatchServices", func(ctx context.Context, req nomad.ListRequest) (*snapshot, error) {
		update, err := first(watch(ctx, req))
		return update.Reply, err
	}, watch, nomad.ListRequest{})
}

func TestEveryWatchAgreesWithAPlainRead(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	w, hasVariables := watchtest.New(t), s.hasVariables()
	for _, req := range []nomad.ListRequest{{}, {Scope: nomad.Scope{Namespace: nomad.AllNamespaces}}} {
		watchtest.Compare(w, "Jobs"+req.Namespace, s.Jobs, s.WatchJobs, req)
		watchtest.Compare(w, "Allocations"+req.Namespace, s.Allocations, s.WatchAllocations, req)
		watchtest.Compare(w, "Evaluations"+req.Namespace, s.Evaluations, s.WatchEvaluations, req)
		watchtest.Compare(w, "Deployments"+req.Namespace, s.Deployments, s.WatchDeployments, req)
		watchtest.Compare(w, "ServiceNames"+req.Namespace, s.ServiceNames, s.WatchServiceNames, nomad.ServiceListRequest{Scope: req.Scope})
		if hasVariables {
			watchtest.Compare(w, "Variables"+req.Namespace, s.Variables, s.WatchVariables, req)
		}
	}
	watchtest.Compare(w, "Jobs, filtered", s.Jobs, s.WatchJobs, nomad.ListRequest{Prefix: "we", Filter: `Status == "running"`})
	watchtest.Compare(w, "Nodes", s.Nodes, s.WatchNodes, nomad.ListRequest{})
	watchtest.Compare(w, "Job", s.Job, s.WatchJob, nomad.JobRequest{JobID: "web"})
	watchtest.Compare(w, "JobAllocations", s.JobAllocations, s.WatchJobAllocations, nomad.JobAllocationsRequest{JobID: "web"})
	watchtest.Compare(w, "Service", s.Service, s.WatchService, nomad.ServiceRequest{ServiceName: "a"})
	if hasVariables {
		watchtest.Compare(w, "Variable", s.Variable, s.WatchVariable, nomad.VariableRequest{Path: "a"})
	}
	s.compareSnapshots(w)
	w.Agree("the start")

	node, scope := s.addNode()
	job := s.rollingJob(1)
	alloc, last := s.place(job)[0], s.place(s.job("last", 1))[0]
	deployment := overHTTP[nomad.Deployment](t, s, "/v1/job/web/deployment")
	write := func(value string) {
		req := nomad.ServiceUpsertRequest{Scope: scope}
		for _, name := range []string{"a", "b", "c", "d"} {
			req.Instances = append(req.Instances, nomad.ServiceInstance{
				ID: name, ServiceName: name, Namespace: s.name, Address: value, Tags: []string{"w", "x", "y", "z"}, NodeID: node.ID, JobID: "web", AllocID: alloc.ID,
			})
		}
		require.NoError(t, errorOf(s.UpsertServices(ctx, req)))
		if hasVariables {
			require.NoError(t, errorOf(s.ApplyVariable(ctx, variableOp(nomad.VariableSet, "a", value, 0))))
		}
	}
	write("1")
	watchtest.Compare(w, "Node", s.Node, s.WatchNode, nomad.NodeRequest{NodeID: node.ID})
	watchtest.Compare(w, "Allocation", s.Allocation, s.WatchAllocation, nomad.AllocationRequest{AllocID: alloc.ID})
	watchtest.Compare(w, "Evaluation", s.Evaluation, s.WatchEvaluation, nomad.EvaluationRequest{EvalID: alloc.EvalID})
	watchtest.Compare(w, "Deployment", s.Deployment, s.WatchDeployment, nomad.DeploymentRequest{DeploymentID: deployment.ID})
	watchtest.Compare(w, "ClientAllocations", s.ClientAllocations, s.WatchClientAllocations, nomad.ClientAllocationsRequest{NodeID: node.ID, SecretID: node.SecretID})
	unwoken := []string{"Job.ScaleStatus", "Job.GetServiceRegistrations", "Alloc.GetServiceRegistrations", "Node.GetAllocs"} // by a removal
	s.compareOwn(w, ownRequest{JobID: "web", AllocID: alloc.ID, EvalID: alloc.EvalID, DeploymentID: deployment.ID, NodeID: node.ID, Diffs: true},
		append(unwoken, "Eval.Allocations", "Deployment.Allocations", "Job.Evaluations",
			"Job.Deployments", "Job.LatestDeployment", "Job.Summary", "Job.GetJobVersions")...)
	if hasVariables {
		w.CoverAll(s.Client)
	}
	w.Agree("creation")

	write("2")
	s.report(scope, nomad.AllocationUpdate{ID: alloc.ID, NodeID: node.ID, ClientStatus: "running"})
	job.Priority++
	s.register(job)
	w.Agree("a change")
	w.StaysIdle()

	for _, id := range []string{"a", "b", "c"} {
		s.unserve(id)
	}
	if hasVariables {
		require.NoError(t, errorOf(s.ApplyVariable(ctx, variableOp(nomad.VariableDelete, "a", "", 0))))
	}
	w.Agree("deletion")

	for _, alloc := range []nomad.Allocation{alloc, last} {
		require.NoError(t, errorOf(s.DeregisterJob(ctx, nomad.JobDeregisterRequest{JobID: alloc.JobID, Purge: alloc.ID == last.ID})))
		s.report(scope, nomad.AllocationUpdate{ID: alloc.ID, NodeID: node.ID, ClientStatus: "complete"})
		w.Agree("the end of "+alloc.JobID, unwoken...)
		eventually(t, func(t *assert.CollectT) {
			s.put("/v1/system/gc", nil, nil)
			assert.Empty(t, overHTTP[[]any](t, s, "/v1/allocations?prefix="+alloc.ID[:8]))
		})
		w.Agree("the collection of "+alloc.JobID, unwoken...)
	}

	w.Forget("ClientAllocations") // its secret goes with the node
	s.put("/v1/node/"+node.ID+"/purge", nil, nil)
	w.Agree("the node's removal", unwoken...)
}

func TestAWatchSeesWhatAWiderPolicyAllows(t *testing.T) {
	s := sharedSite(t)
	s.register(s.job("web", 0))
	allow := func(namespace string) func() {
		return func() {
			s.put("/v1/acl/policy/"+s.name, object{"Name": s.name, "Rules": `namespace "` + namespace + `" { policy = "read" }`}, nil)
		}
	}
	allow("default")()
	var token struct{ SecretID string }
	s.put("/v1/acl/token", object{"Type": "client", "Policies": []string{s.name}}, &token)
	req := nomad.ListRequest{Scope: nomad.Scope{Namespace: nomad.AllNamespaces}, Options: query.Options{MaxQueryTime: watchtest.ShortRound}}

	follows(t, func(ctx context.Context) nomad.Updates[nomad.JobListReply] {
		return s.clientWith(token.SecretID).WatchJobs(ctx, req)
	},
		allow(s.name), func(r *nomad.JobListReply) bool { return len(r.Jobs) == 1 })
}
