package workload

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/punctual/punctual/nomad"
)

// Row is row i of the list: a running allocation with one task, of which every
// third has a sidecar and every tenth has ended.
func Row(i int) nomad.Allocation {
	job, node := i/20, i%500
	created := time.Date(2025, time.March, 1, 0, 0, i, 1000*i+1, time.UTC)
	row := nomad.Allocation{
		ID: uuid(i, 2), EvalID: uuid(job, 3), NodeID: uuid(node, 4),
		Name:      fmt.Sprintf("checkout-%03d.api[%d]", job, i%20),
		Namespace: "default", TaskGroup: "api",
		NodeName:      fmt.Sprintf("worker-%03d.dc1", node),
		JobID:         fmt.Sprintf("checkout-%03d", job),
		DesiredStatus: "run", ClientStatus: "running",
		CreateTime: created.UnixNano(), ModifyTime: created.Add(time.Minute).UnixNano(),
		CreateIndex: uint64(1_000_000 + 7*i), ModifyIndex: uint64(1_000_040 + 7*i),
		JobVersion: uint64(job % 30),
	}
	task := nomad.TaskState{State: "running", Restarts: uint64(i % 4), StartedAt: created.Add(time.Second)}
	if i%10 == 0 {
		row.DesiredStatus, row.ClientStatus = "stop", "failed"
		task.State, task.Failed, task.FinishedAt = "dead", true, created.Add(time.Minute)
	}
	row.TaskStates = map[string]nomad.TaskState{"server": task}
	if i%3 == 0 {
		row.TaskStates["log-shipper"] = task
	}
	return row
}

// List is the reply to a list call.
func List(rows int) *nomad.AllocationListReply {
	list := &nomad.AllocationListReply{Allocations: make([]nomad.Allocation, rows)}
	list.Index, list.KnownLeader = 2_000_000, true
	for i := range list.Allocations {
		list.Allocations[i] = Row(i)
	}
	return list
}

// ListCheck says how many rows a list must have, and which are compared.
type ListCheck struct {
	Rows        int
	First, Step int
}

// Check compares a list of n rows with the true one.
func (c ListCheck) Check(n int, row func(int) nomad.Allocation) error {
	if n != c.Rows {
		return fmt.Errorf("wrong list: got %d rows, want %d", n, c.Rows)
	}
	for i := c.First; i < n; i += c.Step {
		if got, want := row(i), Row(i); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("wrong row %d: got %+v, want %+v", i, got, want)
		}
	}
	return nil
}

// CheckReply is Check for a contender that decodes into the nomad package's types.
func (c ListCheck) CheckReply(reply *nomad.AllocationListReply) error {
	return c.Check(len(reply.Allocations), func(i int) nomad.Allocation { return reply.Allocations[i] })
}

func uuid(n int, series uint64) string {
	random := rand.NewPCG(uint64(n), series)
	h := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}
