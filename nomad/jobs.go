package nomad

import (
	"cmp"
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for jobs.
var (
	JobList       = rpc.Query[ListRequest, JobListReply]("Job.List")
	JobGet        = rpc.Query[JobRequest, JobReply]("Job.GetJob")
	JobRegister   = rpc.Write[JobRegisterRequest, JobWriteReply]("Job.Register")
	JobDeregister = rpc.Write[JobDeregisterRequest, JobWriteReply]("Job.Deregister")
)

// Jobs lists jobs.
func (c *Client) Jobs(ctx context.Context, req ListRequest) (*JobListReply, error) {
	return Call(ctx, c, JobList, req)
}

// WatchJobs follows [Client.Jobs].
func (c *Client) WatchJobs(ctx context.Context, req ListRequest, opts ...client.WatchOption) Updates[JobListReply] {
	return Watch(ctx, c, JobList, req, opts...)
}

// Job reads one job.
func (c *Client) Job(ctx context.Context, req JobRequest) (*JobReply, error) {
	return Call(ctx, c, JobGet, req)
}

// WatchJob follows [Client.Job].
func (c *Client) WatchJob(ctx context.Context, req JobRequest, opts ...client.WatchOption) Updates[JobReply] {
	return Watch(ctx, c, JobGet, req, opts...)
}

// RegisterJob creates a job or replaces the whole of it. A job that was read with
// [Client.Job] keeps the fields that [Job] lacks: see [UnknownFields].
func (c *Client) RegisterJob(ctx context.Context, req JobRegisterRequest) (*JobWriteReply, error) {
	reply, err := Call(ctx, c, JobRegister, req)
	if err != nil {
		return nil, err
	}
	if changed := reply.Index == reply.JobModifyIndex && reply.EvalID != ""; !changed {
		c.correctJobModifyIndex(ctx, req, reply)
	}
	return reply, nil
}

// correctJobModifyIndex reads the index of a job that may not have changed. For such a job, Nomad
// answers with its ModifyIndex since 1.11.2, and a check-and-set with that would conflict.
func (c *Client) correctJobModifyIndex(ctx context.Context, req JobRegisterRequest, reply *JobWriteReply) {
	req.fillNamespace(c.namespace)
	req.Region = cmp.Or(req.Region, req.Job.Region)
	stored, err := followUp(ctx, c, JobGet, JobRequest{Scope: req.Scope, JobID: req.Job.ID})
	if err == nil && stored.Job != nil {
		// A higher index is somebody else's change, which a check-and-set must not pass over.
		reply.JobModifyIndex = min(reply.JobModifyIndex, stored.Job.JobModifyIndex)
	}
}

// DeregisterJob stops a job. A job that does not exist is not an error.
func (c *Client) DeregisterJob(ctx context.Context, req JobDeregisterRequest) (*JobWriteReply, error) {
	if err := checkWrittenName(ctx, c, JobGet, JobRequest{Scope: req.Scope, JobID: req.JobID}); err != nil {
		return nil, notApplied(JobDeregister.Name(), err)
	}
	return Call(ctx, c, JobDeregister, req)
}

// JobListReply is a page of jobs.
type JobListReply struct {
	ListMeta
	Jobs []JobStub
}

// JobRequest asks for one job.
type JobRequest struct {
	query.Options
	Scope
	JobID string
}

// JobReply has the job, or nil if there is none.
type JobReply struct {
	query.Meta
	Job *Job
}

// JobRegisterRequest creates or replaces a job. A region or namespace that is set
// on only one of the request and the job holds for both.
type JobRegisterRequest struct {
	query.NoWait
	Scope
	Job Job // not a pointer, so that each attempt fills in its own copy

	// EnforceIndex makes the write a check-and-set. It fails with [rpc.ErrConflict]
	// unless the stored job has this JobModifyIndex; 0 stands for no job.
	EnforceIndex   bool
	JobModifyIndex uint64
}

// SetIdentity implements [query.Identified].
func (r *JobRegisterRequest) SetIdentity(id query.Identity) {
	r.Region = cmp.Or(r.Region, r.Job.Region)
	r.Scope.SetIdentity(id)
	r.Job.Region = cmp.Or(r.Job.Region, r.Region)
	r.fillNamespace(DefaultNamespace)
}

func (r *JobRegisterRequest) fillNamespace(namespace string) {
	r.Namespace = cmp.Or(r.Namespace, r.Job.Namespace, namespace)
	r.Job.Namespace = cmp.Or(r.Job.Namespace, r.Namespace)
}

func (r *JobRegisterRequest) validate() error { return r.Job.checkUnknown() }

// JobDeregisterRequest stops a job.
type JobDeregisterRequest struct {
	query.NoWait
	Scope
	JobID string
	Purge bool // also remove it from the lists
}

// JobWriteReply is the result of registering or deregistering a job.
type JobWriteReply struct {
	Index          uint64
	JobModifyIndex uint64
	EvalID         string // the evaluation that will schedule the change, if any
	Warnings       string
}

// JobStub is a job as a list shows it.
type JobStub struct {
	ID             string
	Name           string
	Namespace      string
	ParentID       string
	Type           string
	Priority       int
	Datacenters    []string
	Status         string // pending, running or dead
	Stop           bool
	JobSummary     *JobSummary
	SubmitTime     int64 // Unix nanoseconds
	CreateIndex    uint64
	ModifyIndex    uint64
	JobModifyIndex uint64
}

// JobSummary counts a job's allocations, by task group.
type JobSummary struct {
	Summary map[string]TaskGroupSummary
}

// TaskGroupSummary counts a task group's allocations, by state.
type TaskGroupSummary struct {
	Queued, Starting, Running, Complete, Failed, Lost int
}
