package nomad_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func asTyped(name string) []string {
	return []string{"/" + name, " " + name, name + "\n", "[" + name + "]", `"` + name + `"`, strings.ToUpper(name)}
}

func first[T any](seq func(func(T, error) bool)) (value T, err error) {
	for value, err = range seq {
		break
	}
	return value, err
}

func errorOf[T any](_ T, err error) error { return err }

func TestMistypedNamesOnARealServer(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	lists := s.populate()
	type use struct {
		clean string
		call  func(name string) error
	}
	uses := map[string]use{
		"job":         {"web", func(id string) error { return errorOf(s.Job(ctx, nomad.JobRequest{JobID: id})) }},
		"watched job": {"web", func(id string) error { return errorOf(first(s.WatchJob(ctx, nomad.JobRequest{JobID: id}))) }},
		"job prefix":  {"we", func(p string) error { return errorOf(s.Jobs(ctx, nomad.ListRequest{Prefix: p})) }},
		"deregister":  {"web", func(id string) error { return errorOf(s.DeregisterJob(ctx, nomad.JobDeregisterRequest{JobID: id})) }},
		"allocations": {"web", func(id string) error { return errorOf(s.JobAllocations(ctx, nomad.JobAllocationsRequest{JobID: id})) }},
		"service":     {"web", func(name string) error { return errorOf(s.Service(ctx, nomad.ServiceRequest{ServiceName: name})) }},
		"namespace of a write": {s.name, func(name string) error {
			return errorOf(s.DeregisterJob(ctx, nomad.JobDeregisterRequest{Scope: nomad.Scope{Namespace: name}, JobID: "web"}))
		}},
		"namespace of events": {s.name, func(name string) error {
			return errorOf(first(s.Events(ctx, nomad.EventSelector{Scope: nomad.Scope{Namespace: name}})))
		}},
		"namespace of snapshots": {s.name, func(name string) error {
			return errorOf(first(nomad.WatchServices(ctx, s.Client, nomad.ServiceSelector{Scope: nomad.Scope{Namespace: name}})))
		}},
	}
	delete(lists, "nodes") // they have no namespace
	for what, list := range lists {
		uses["namespace of "+what] = use{s.name, func(name string) error { return errorOf(list(s.Client, nomad.Scope{Namespace: name})) }}
	}
	if s.hasVariables() {
		uses["variable"] = use{"app/db", func(path string) error { return errorOf(s.Variable(ctx, nomad.VariableRequest{Path: path})) }}
		uses["variable prefix"] = use{"app/", func(p string) error { return errorOf(s.Variables(ctx, nomad.ListRequest{Prefix: p})) }}
		uses["deleted variable"] = use{"app/db", func(path string) error {
			return errorOf(s.ApplyVariable(ctx, variableOp(nomad.VariableDelete, path, "", 0)))
		}}
	}

	for what, use := range uses {
		for _, typed := range asTyped(use.clean) {
			err := use.call(typed)
			assert.ErrorIs(t, err, rpc.ErrNotFound, "%s %q", what, typed)
			assert.ErrorContains(t, err, `but "`+use.clean+`" does`, "%s %q", what, typed)
		}
	}

	missing, err := s.Job(ctx, nomad.JobRequest{JobID: "/Absent"})
	require.NoError(t, err, "neither form exists")
	assert.Nil(t, missing.Job)
	everywhere := nomad.Scope{Namespace: nomad.AllNamespaces}
	assert.ErrorContains(t, errorOf(s.Job(ctx, nomad.JobRequest{Scope: everywhere, JobID: "web"})), "needs one namespace")
	assert.ErrorContains(t, errorOf(s.DeregisterJob(ctx, nomad.JobDeregisterRequest{Scope: everywhere, JobID: "web"})), "needs one namespace")
	assert.ErrorContains(t, errorOf(s.Jobs(ctx, nomad.ListRequest{Scope: nomad.Scope{Region: "West"}})), "No path to region")

	spaced := connect(t, nomad.Config{
		Client: client.Config{Servers: s.cluster.Addrs()}, Region: " west\n", Namespace: s.name + " ", Token: credentials.Token(s.cluster.Token()),
	})
	n, err := lists["jobs"](spaced, nomad.Scope{})
	require.NoError(t, err)
	assert.Equal(t, 1, n)
}

func TestOddNamesThatExistStayUsable(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	s.register(s.job("web", 0))
	s.register(s.job("Web", 0))
	assert.Equal(t, "Web", s.readJob("Web").ID)
	s.addNode()
	s.place(s.job("web", 1))
	assert.NoError(t, errorOf(s.JobAllocations(ctx, nomad.JobAllocationsRequest{JobID: "Web"})), "it exists, and has none")
	assert.NoError(t, errorOf(s.Jobs(ctx, nomad.ListRequest{Prefix: "We", Filter: `Name == "web"`})), "the filter left nothing")
	s.serve("Web", 80)
	s.serve("web", 81)
	assert.NoError(t, errorOf(s.Service(ctx, nomad.ServiceRequest{ServiceName: "Web", Filter: "Port == 81"})), "the filter left nothing")
	follows(t, func(ctx context.Context) nomad.Updates[nomad.JobReply] {
		return s.WatchJob(ctx, nomad.JobRequest{JobID: "Web"})
	}, func() {
		require.NoError(t, errorOf(s.DeregisterJob(ctx, nomad.JobDeregisterRequest{JobID: "Web", Purge: true})))
	}, func(r *nomad.JobReply) bool { return r.Job == nil })

	upper := strings.ToUpper(s.name)
	s.put("/v1/namespace/"+upper, object{"Name": upper}, nil)
	assert.NoError(t, errorOf(s.Jobs(ctx, nomad.ListRequest{Scope: nomad.Scope{Namespace: upper}})))

	if !s.hasVariables() {
		return
	}
	set := func(path, value string) error {
		return errorOf(s.ApplyVariable(ctx, variableOp(nomad.VariableSet, path, value, 0)))
	}
	_, err := client.Call(ctx, s.RPC(), nomad.VariableApply, nomad.VariableApplyRequest{ // as another client could
		Scope: nomad.Scope{Namespace: s.name}, Op: nomad.VariableSet,
		Variable: nomad.Variable{Namespace: s.name, Path: "/old", Items: map[string]string{"k": "/old"}},
	})
	require.NoError(t, err)
	for _, path := range []string{"old", "OLD", "new"} {
		require.NoError(t, set(path, path))
	}
	for _, path := range []string{"/old", "old", "OLD"} {
		reply, err := s.Variable(ctx, nomad.VariableRequest{Path: path})
		require.NoError(t, err)
		assert.Equal(t, path, reply.Variable.Items["k"])
	}
	err = set("/new", "beside the one that was meant")
	assert.ErrorContains(t, err, `but "new" does`)
	assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))

	for _, path := range []string{"/a", "a/", "a//b"} {
		err := set(path, "v")
		assert.ErrorIs(t, err, rpc.ErrInvalid, path)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
	}
	require.NoError(t, errorOf(s.ApplyVariable(ctx, variableOp(nomad.VariableDelete, "/old", "", 0))))
	left, err := s.Variables(ctx, nomad.ListRequest{})
	require.NoError(t, err)
	assert.Len(t, left.Variables, 3)
}

func TestIDsAndTopicsAsTypedOnARealServer(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	node, _ := s.addNode()
	alloc := s.place(s.rollingJob(1))[0]
	upper := strings.ToUpper

	got, err := s.Allocation(ctx, nomad.AllocationRequest{AllocID: upper(alloc.ID)})
	require.NoError(t, err)
	assert.NotNil(t, got.Allocation)
	listed, err := s.Allocations(ctx, nomad.ListRequest{Prefix: upper(alloc.ID[:8])})
	require.NoError(t, err)
	assert.Len(t, listed.Allocations, 1)
	assigned, err := s.ClientAllocations(ctx, nomad.ClientAllocationsRequest{NodeID: upper(node.ID), SecretID: node.SecretID})
	require.NoError(t, err)
	assert.Contains(t, assigned.Allocations, alloc.ID)
	for _, id := range []string{"{" + alloc.ID + "}", alloc.ID + "\n", alloc.ID[:8]} {
		assert.ErrorContains(t, errorOf(s.Allocation(ctx, nomad.AllocationRequest{AllocID: id})), "UUID")
		assert.ErrorContains(t, errorOf(s.Node(ctx, nomad.NodeRequest{NodeID: id})), "UUID")
		assert.ErrorContains(t, errorOf(s.Evaluation(ctx, nomad.EvaluationRequest{EvalID: id})), "UUID")
		assert.ErrorContains(t, errorOf(s.Deployment(ctx, nomad.DeploymentRequest{DeploymentID: id})), "UUID")
	}

	for topic, keys := range map[nomad.Topic][]string{"allocation": {upper(alloc.ID)}, "[Allocation]": {"[web]"}, "Allocation": {"*", "other"}} {
		event, err := pullEvents(t, s.Client, nomad.EventSelector{Topics: map[nomad.Topic][]string{topic: keys}})()
		require.NoError(t, err)
		assert.Equal(t, alloc.ID, event.Key)
	}
	_, err = first(s.Events(ctx, nomad.EventSelector{Topics: map[nomad.Topic][]string{nomad.TopicAll: {"web"}, nomad.TopicNode: nil}}))
	assert.ErrorContains(t, err, "use two streams")
}

func TestCodedErrorsOfARealServer(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	assert.ErrorIs(t, errorOf(s.Jobs(ctx, nomad.ListRequest{Filter: "Priority =="})), rpc.ErrInvalid)

	type scaleRequest struct {
		nomad.JobDeregisterRequest
		Target map[string]string
	}
	scale := rpc.Write[scaleRequest, nomad.JobWriteReply]("Job.Scale")
	err := errorOf(nomad.Call(ctx, s.Client, scale, scaleRequest{nomad.JobDeregisterRequest{JobID: "absent"}, map[string]string{"Group": "g"}}))
	assert.ErrorIs(t, err, rpc.ErrNotFound)
	assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
}
