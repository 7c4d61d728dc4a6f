package nomad_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

const (
	shortRound = 200 * time.Millisecond
	longRound  = time.Hour // only a server that wakes the poll can pass with this
)

// watches compares running watches with plain reads.
type watches struct {
	*site
	mu  sync.Mutex
	all []*watched
}

type watched struct {
	name     string
	options  query.Options
	read     func() (any, error)
	contents any
	err      error
	index    uint64
	repeats  int // updates at an index that had not moved
}

// compare starts the watch four times: consistent and stale, with short rounds and long ones.
func compare[Req, Reply any](w *watches, name string, read func(context.Context, Req) (*Reply, error),
	watch func(context.Context, Req, ...client.WatchOption) nomad.Updates[Reply], req Req,
) {
	contents := func(reply *Reply) any {
		if reply != nil {
			*any(reply).(query.Reply).QueryMeta() = query.Meta{}
		}
		return reply
	}
	for _, options := range []query.Options{
		{MaxQueryTime: shortRound}, {MaxQueryTime: shortRound, AllowStale: true}, {MaxQueryTime: longRound}, {MaxQueryTime: longRound, AllowStale: true},
	} {
		one := &watched{name: name, options: options, read: func() (any, error) {
			reply, err := read(w.t.Context(), req)
			return contents(reply), err
		}}
		w.all = append(w.all, one)
		polled := req
		*any(&polled).(query.Blocking).QueryOptions() = options
		var running sync.WaitGroup
		w.t.Cleanup(running.Wait)
		running.Go(func() {
			for update, err := range watch(w.t.Context(), polled, client.MinInterval(time.Millisecond)) {
				w.mu.Lock()
				if one.err = err; err == nil {
					index := any(update.Reply).(query.Reply).QueryMeta().Index
					if index == one.index {
						one.repeats++
					}
					one.index, one.contents = index, contents(update.Reply)
				}
				w.mu.Unlock()
			}
		})
	}
}

// agree waits until each watch has what a plain read gives. For the unwoken ones, only short rounds count.
func (w *watches) agree(step string, unwoken ...string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		for _, one := range w.all {
			if one.options.MaxQueryTime == longRound && slices.Contains(unwoken, one.name) {
				continue
			}
			want, err := one.read()
			w.mu.Lock()
			got, watchErr := one.contents, one.err
			w.mu.Unlock()
			what := fmt.Sprintf("%s, %+v", one.name, one.options)
			assert.NoError(t, errors.Join(err, watchErr), what)
			assert.Equal(t, want, got, what)
		}
	}, 10*time.Second, 50*time.Millisecond, "after %s", step)
	time.Sleep(shortRound / 2) // so that the next step finds the polls parked
}

// staysIdle checks that no watch yields while nothing changes.
func (w *watches) staysIdle() {
	w.t.Helper()
	w.mu.Lock()
	for _, one := range w.all {
		one.repeats = 0
	}
	w.mu.Unlock()
	time.Sleep(5 * shortRound)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, one := range w.all {
		assert.Zero(w.t, one.repeats, "updates of the idle %s, %+v", one.name, one.options)
	}
}

// coverAll checks that no Watch method of the client is left out.
func (w *watches) coverAll() {
	for method := range reflect.TypeOf(w.Client).Methods() {
		if name, ok := strings.CutPrefix(method.Name, "Watch"); ok {
			assert.True(w.t, slices.ContainsFunc(w.all, func(one *watched) bool { return one.name == name }), "%s is not compared", method.Name)
		}
	}
}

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

func (w *watches) compareOwn(req ownRequest, methods ...string) {
	for _, name := range methods {
		method := rpc.Query[ownRequest, ownReply](name)
		compare(w, name, func(ctx context.Context, req ownRequest) (*ownReply, error) {
			return nomad.Call(ctx, w.Client, method, req)
		},
			func(ctx context.Context, req ownRequest, opts ...client.WatchOption) nomad.Updates[ownReply] {
				return nomad.Watch(ctx, w.Client, method, req, opts...)
			}, req)
	}
}

// compareSnapshots takes the first snapshot of a new WatchServices for a plain read.
func (w *watches) compareSnapshots() {
	type snapshot struct {
		query.Meta
		Services []nomad.Service
	}
	watch := func(ctx context.Context, req nomad.ListRequest, opts ...client.WatchOption) nomad.Updates[snapshot] {
		return func(yield func(client.Update[snapshot], error) bool) {
			for got, err := range nomad.WatchServices(ctx, w.Client, nomad.ServiceSelector{AllowStale: req.AllowStale}, opts...) {
				if !yield(client.Update[snapshot]{Reply: &snapshot{query.Meta{Index: got.Index}, got.Services}}, err) {
					return
				}
			}
		}
	}
	compare(w, "WatchServices", func(ctx context.Context, req nomad.ListRequest) (*snapshot, error) {
		update, err := first(watch(ctx, req))
		return update.Reply, err
	}, watch, nomad.ListRequest{})
}

func TestEveryWatchAgreesWithAPlainRead(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	w, hasVariables := &watches{site: s}, s.hasVariables()
	for _, req := range []nomad.ListRequest{{}, {Scope: nomad.Scope{Namespace: nomad.AllNamespaces}}} {
		compare(w, "Jobs"+req.Namespace, s.Jobs, s.WatchJobs, req)
		compare(w, "Allocations"+req.Namespace, s.Allocations, s.WatchAllocations, req)
		compare(w, "Evaluations"+req.Namespace, s.Evaluations, s.WatchEvaluations, req)
		compare(w, "Deployments"+req.Namespace, s.Deployments, s.WatchDeployments, req)
		compare(w, "ServiceNames"+req.Namespace, s.ServiceNames, s.WatchServiceNames, nomad.ServiceListRequest{Scope: req.Scope})
		if hasVariables {
			compare(w, "Variables"+req.Namespace, s.Variables, s.WatchVariables, req)
		}
	}
	compare(w, "Jobs, filtered", s.Jobs, s.WatchJobs, nomad.ListRequest{Prefix: "we", Filter: `Status == "running"`})
	compare(w, "Nodes", s.Nodes, s.WatchNodes, nomad.ListRequest{})
	compare(w, "Job", s.Job, s.WatchJob, nomad.JobRequest{JobID: "web"})
	compare(w, "JobAllocations", s.JobAllocations, s.WatchJobAllocations, nomad.JobAllocationsRequest{JobID: "web"})
	compare(w, "Service", s.Service, s.WatchService, nomad.ServiceRequest{ServiceName: "a"})
	if hasVariables {
		compare(w, "Variable", s.Variable, s.WatchVariable, nomad.VariableRequest{Path: "a"})
	}
	w.compareSnapshots()
	w.agree("the start")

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
	compare(w, "Node", s.Node, s.WatchNode, nomad.NodeRequest{NodeID: node.ID})
	compare(w, "Allocation", s.Allocation, s.WatchAllocation, nomad.AllocationRequest{AllocID: alloc.ID})
	compare(w, "Evaluation", s.Evaluation, s.WatchEvaluation, nomad.EvaluationRequest{EvalID: alloc.EvalID})
	compare(w, "Deployment", s.Deployment, s.WatchDeployment, nomad.DeploymentRequest{DeploymentID: deployment.ID})
	compare(w, "ClientAllocations", s.ClientAllocations, s.WatchClientAllocations, nomad.ClientAllocationsRequest{NodeID: node.ID, SecretID: node.SecretID})
	unwoken := []string{"Job.ScaleStatus", "Job.GetServiceRegistrations", "Alloc.GetServiceRegistrations", "Node.GetAllocs"} // by a removal
	w.compareOwn(ownRequest{JobID: "web", AllocID: alloc.ID, EvalID: alloc.EvalID, DeploymentID: deployment.ID, NodeID: node.ID, Diffs: true},
		append(unwoken, "Eval.Allocations", "Deployment.Allocations", "Job.Evaluations",
			"Job.Deployments", "Job.LatestDeployment", "Job.Summary", "Job.GetJobVersions")...)
	if hasVariables {
		w.coverAll()
	}
	w.agree("creation")

	write("2")
	s.report(scope, nomad.AllocationUpdate{ID: alloc.ID, NodeID: node.ID, ClientStatus: "running"})
	job.Priority++
	s.register(job)
	w.agree("a change")
	w.staysIdle()

	for _, id := range []string{"a", "b", "c"} {
		s.unserve(id)
	}
	if hasVariables {
		require.NoError(t, errorOf(s.ApplyVariable(ctx, variableOp(nomad.VariableDelete, "a", "", 0))))
	}
	w.agree("deletion")

	for _, alloc := range []nomad.Allocation{alloc, last} {
		require.NoError(t, errorOf(s.DeregisterJob(ctx, nomad.JobDeregisterRequest{JobID: alloc.JobID, Purge: alloc.ID == last.ID})))
		s.report(scope, nomad.AllocationUpdate{ID: alloc.ID, NodeID: node.ID, ClientStatus: "complete"})
		w.agree("the end of "+alloc.JobID, unwoken...)
		eventually(t, func(t *assert.CollectT) {
			s.put("/v1/system/gc", nil, nil)
			assert.Empty(t, overHTTP[[]any](t, s, "/v1/allocations?prefix="+alloc.ID[:8]))
		})
		w.agree("the collection of "+alloc.JobID, unwoken...)
	}

	w.all = slices.DeleteFunc(w.all, func(one *watched) bool { return one.name == "ClientAllocations" }) // its secret goes with the node
	s.put("/v1/node/"+node.ID+"/purge", nil, nil)
	w.agree("the node's removal", unwoken...)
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
	req := nomad.ListRequest{Scope: nomad.Scope{Namespace: nomad.AllNamespaces}, Options: query.Options{MaxQueryTime: shortRound}}

	follows(t, func(ctx context.Context) nomad.Updates[nomad.JobListReply] {
		return s.clientWith(token.SecretID).WatchJobs(ctx, req)
	},
		allow(s.name), func(r *nomad.JobListReply) bool { return len(r.Jobs) == 1 })
}
