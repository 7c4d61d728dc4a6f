package nomad_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestJobsMatchTheHTTPAPI(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	job := s.job("web", 1)
	task := &job.TaskGroups[0].Tasks[0]
	task.Config = map[string]any{"command": "/bin/true", "args": []any{"a", "b"}}
	task.Env = map[string]string{"K": "v"}
	task.Resources = &nomad.Resources{CPU: 123, MemoryMB: 45}

	written := s.register(job)

	got := replyAsHTTP(s, "/v1/job/web", s.Job, nomad.JobRequest{JobID: "web"}, func(r *nomad.JobReply) *nomad.Job { return declared(r.Job) })
	assert.Equal(t, job.TaskGroups, got.TaskGroups)
	assert.Equal(t, "west", got.Region, "the region is learned, and given to the job")
	assert.Equal(t, s.name, got.Namespace)
	assert.Equal(t, written.JobModifyIndex, got.JobModifyIndex)
	assert.Equal(t, "web", overHTTP[nomad.Evaluation](t, s, "/v1/evaluation/"+written.EvalID).JobID)

	stubs := replyAsHTTP(s, "/v1/jobs", s.Jobs, nomad.ListRequest{}, func(r *nomad.JobListReply) []nomad.JobStub { return r.Jobs })
	require.Len(t, stubs, 1)
	assert.Contains(t, stubs[0].JobSummary.Summary, "g")

	stopped, err := s.DeregisterJob(ctx, nomad.JobDeregisterRequest{JobID: "web"})
	require.NoError(t, err)
	got = overHTTP[*nomad.Job](t, s, "/v1/job/web")
	assert.True(t, got.Stop)
	assert.Equal(t, stopped.JobModifyIndex, got.JobModifyIndex)

	_, err = s.DeregisterJob(ctx, nomad.JobDeregisterRequest{JobID: "web", Purge: true})
	require.NoError(t, err)
	assert.Empty(t, overHTTP[[]nomad.JobStub](t, s, "/v1/jobs"))
	_, err = s.DeregisterJob(ctx, nomad.JobDeregisterRequest{JobID: "web"})
	assert.NoError(t, err, "a missing job")
}

func TestJobCheckAndSet(t *testing.T) {
	s := sharedSite(t)
	req := nomad.JobRegisterRequest{Job: s.job("web", 1), EnforceIndex: true}
	created, err := s.RegisterJob(t.Context(), req)
	require.NoError(t, err)

	req.Job.Priority = 60
	_, err = s.RegisterJob(t.Context(), req)
	require.ErrorIs(t, err, rpc.ErrConflict)
	assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
	assert.Equal(t, 50, overHTTP[nomad.Job](t, s, "/v1/job/web").Priority)

	req.JobModifyIndex = created.JobModifyIndex
	_, err = s.RegisterJob(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, 60, overHTTP[nomad.Job](t, s, "/v1/job/web").Priority)
}

func TestListsByPrefixFilterPageAndNamespace(t *testing.T) {
	s, other := sharedSite(t), sharedSite(t)
	for i, id := range []string{"api", "web-1", "web-2"} {
		job := s.job(id, 0)
		job.Priority = 10 + i
		s.register(job)
	}
	elsewhere := s.job(other.name, 0)
	elsewhere.Namespace = other.name
	s.register(elsewhere)

	list := func(req nomad.ListRequest) (ids []string, next string) {
		reply, err := s.Jobs(t.Context(), req)
		require.NoError(t, err)
		for _, job := range reply.Jobs {
			ids = append(ids, job.ID)
		}
		return ids, reply.NextToken
	}
	for want, req := range map[string]nomad.ListRequest{
		"[api web-1 web-2]":    {},
		"[web-1 web-2]":        {Prefix: "web"},
		"[web-1]":              {Filter: "Priority == 11"},
		"[" + other.name + "]": {Scope: nomad.Scope{Namespace: other.name}},
	} {
		ids, _ := list(req)
		assert.Equal(t, want, fmt.Sprint(ids))
	}
	everywhere, _ := list(nomad.ListRequest{Scope: nomad.Scope{Namespace: nomad.AllNamespaces}})
	assert.Subset(t, everywhere, []string{"api", other.name})

	first, next := list(nomad.ListRequest{PerPage: 2})
	second, end := list(nomad.ListRequest{PerPage: 2, NextToken: next})
	assert.Equal(t, []string{"api", "web-1"}, first)
	assert.Equal(t, []string{"web-2"}, second)
	assert.Empty(t, end)

	_, err := s.Jobs(t.Context(), nomad.ListRequest{Filter: "Priority =="})
	assert.ErrorContains(t, err, "filter")
	_, err = s.Jobs(t.Context(), nomad.ListRequest{Scope: nomad.Scope{Region: "east"}})
	assert.ErrorContains(t, err, "No path to region")
}

func TestWatchedJobAppearsAndGoes(t *testing.T) {
	s := sharedSite(t)
	follows(t, func(ctx context.Context) nomad.Updates[nomad.JobReply] {
		return s.WatchJob(ctx, nomad.JobRequest{JobID: "web"})
	}, func() { s.register(s.job("web", 0)) }, func(r *nomad.JobReply) bool { return r.Job != nil })

	follows(t, func(ctx context.Context) nomad.Updates[nomad.JobListReply] {
		return s.WatchJobs(ctx, nomad.ListRequest{})
	}, func() {
		_, err := s.DeregisterJob(t.Context(), nomad.JobDeregisterRequest{JobID: "web", Purge: true})
		require.NoError(t, err)
	}, func(r *nomad.JobListReply) bool { return len(r.Jobs) == 0 })
}

func TestPollOfAMissingJobWaitsForIt(t *testing.T) {
	s := sharedSite(t)
	req := nomad.JobRequest{JobID: "late"}
	first, err := s.Job(t.Context(), req)
	require.NoError(t, err)
	require.Nil(t, first.Job)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		time.Sleep(200 * time.Millisecond)
		_, err := s.RegisterJob(t.Context(), nomad.JobRegisterRequest{Job: s.job("late", 0)})
		assert.NoError(t, err)
	})

	req.Options = query.Options{MinQueryIndex: first.Index, MaxQueryTime: time.Minute}
	second, err := s.Job(t.Context(), req)

	require.NoError(t, err)
	assert.Greater(t, second.Index, first.Index)
}

func TestJobAndRequestShareTheirScope(t *testing.T) {
	identity := query.Identity{Token: "client's", Region: "client's"}
	for name, test := range map[string]struct {
		req               nomad.JobRegisterRequest
		region, namespace string
	}{
		"neither": {nomad.JobRegisterRequest{}, "client's", "default"},
		"request": {nomad.JobRegisterRequest{Scope: nomad.Scope{Region: "r", Namespace: "n"}}, "r", "n"},
		"job":     {nomad.JobRegisterRequest{Job: nomad.Job{Region: "r", Namespace: "n"}}, "r", "n"},
	} {
		t.Run(name, func(t *testing.T) {
			before := fmt.Sprintf("%+v", test.req)
			attempt := test.req
			attempt.SetIdentity(identity)

			assert.Equal(t, nomad.Scope{Region: test.region, Namespace: test.namespace, AuthToken: "client's"}, attempt.Scope)
			assert.Equal(t, nomad.Job{Region: test.region, Namespace: test.namespace}, attempt.Job)
			assert.Equal(t, before, fmt.Sprintf("%+v", test.req), "the caller's request")
		})
	}
}
