package nomad

import (
	"context"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for allocations.
var (
	AllocationList    = rpc.Query[ListRequest, AllocationListReply]("Alloc.List")
	AllocationGet     = rpc.Query[AllocationRequest, AllocationReply]("Alloc.GetAlloc")
	JobAllocationList = rpc.Query[JobAllocationsRequest, AllocationListReply]("Job.Allocations")
)

// Allocations lists allocations.
func (c *Client) Allocations(ctx context.Context, req ListRequest) (*AllocationListReply, error) {
	return Call(ctx, c, AllocationList, req)
}

// WatchAllocations follows [Client.Allocations].
func (c *Client) WatchAllocations(ctx context.Context, req ListRequest, opts ...client.WatchOption) Updates[AllocationListReply] {
	return Watch(ctx, c, AllocationList, req, opts...)
}

// Allocation reads one allocation.
func (c *Client) Allocation(ctx context.Context, req AllocationRequest) (*AllocationReply, error) {
	return Call(ctx, c, AllocationGet, req)
}

// WatchAllocation follows [Client.Allocation].
func (c *Client) WatchAllocation(ctx context.Context, req AllocationRequest, opts ...client.WatchOption) Updates[AllocationReply] {
	return Watch(ctx, c, AllocationGet, req, opts...)
}

// JobAllocations lists the allocations of one job.
func (c *Client) JobAllocations(ctx context.Context, req JobAllocationsRequest) (*AllocationListReply, error) {
	return Call(ctx, c, JobAllocationList, req)
}

// WatchJobAllocations follows [Client.JobAllocations].
func (c *Client) WatchJobAllocations(ctx context.Context, req JobAllocationsRequest, opts ...client.WatchOption) Updates[AllocationListReply] {
	return Watch(ctx, c, JobAllocationList, req, opts...)
}

// AllocationListReply is a page of allocations.
type AllocationListReply struct {
	ListMeta
	Allocations []Allocation
}

// AllocationRequest asks for one allocation.
type AllocationRequest struct {
	query.Options
	Scope
	AllocID string // a whole UUID
}

// AllocationReply has the allocation, or nil if there is none.
type AllocationReply struct {
	query.Meta
	Allocation *Allocation `codec:"Alloc"`
}

// JobAllocationsRequest asks for the allocations of one job.
type JobAllocationsRequest struct {
	query.Options
	Scope
	JobID string
	All   bool // also those of an earlier job with the same ID
}

// Allocation is one instance of a task group on a node.
type Allocation struct {
	ID            string
	Name          string
	Namespace     string
	EvalID        string
	NodeID        string
	NodeName      string
	JobID         string
	TaskGroup     string
	DesiredStatus string // run, stop or evict
	ClientStatus  string // pending, running, complete, failed, lost or unknown
	TaskStates    map[string]TaskState
	CreateTime    int64 // Unix nanoseconds
	ModifyTime    int64 // Unix nanoseconds
	CreateIndex   uint64
	ModifyIndex   uint64

	// Only a list has this.
	JobVersion uint64

	// A list leaves these out.
	Job              *Job
	DeploymentID     string
	AllocModifyIndex uint64 // moves when the scheduler changes it, not when its node reports
}

// TaskState is what a node last said of a task.
type TaskState struct {
	State      string // pending, running or dead
	Failed     bool
	Restarts   uint64
	StartedAt  time.Time
	FinishedAt time.Time
}
