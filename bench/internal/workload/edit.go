package workload

import (
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/punctual/punctual/nomad"
)

// Edit changes, inserts or removes one row of the list, in turn, or else changes every row. It returns the new index.
func (s *Store) Edit(everyRow bool) uint64 {
	s.mu.Lock()
	list := s.List
	list.Index++
	index, rows := list.Index, list.Allocations
	switch at := rand.New(rand.NewPCG(index, 0)).IntN(len(rows)); {
	case everyRow:
		for i := range rows {
			rows[i].ModifyIndex = index
		}
	case index%3 == 1:
		rows[at].ModifyIndex, rows[at].ClientStatus = index, "unknown"
	case index%3 == 2:
		list.Allocations = slices.Insert(rows, at, Row(int(index)))
	default:
		list.Allocations = slices.Delete(rows, at, at+1)
	}
	s.mu.Unlock()
	s.Write()
	return index
}

// CopyOfList is what a service that edits its list in place must make for a reply.
func (s *Store) CopyOfList() *nomad.AllocationListReply {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &nomad.AllocationListReply{ListMeta: s.List.ListMeta, Allocations: slices.Clone(s.List.Allocations)}
}

// Sum stands for a list in a comparison between processes. Making one leaves no garbage, which would change what is measured.
type Sum uint64

// Add counts the next fields.
func (s Sum) Add(texts []string, numbers ...uint64) Sum {
	const prime = 1099511628211
	for _, text := range texts {
		s = s*prime + Sum(xxhash.Sum64String(text))
	}
	for _, number := range numbers {
		s = s*prime + Sum(number)
	}
	return s
}

// AddRow counts every field that [Row] sets.
func (s Sum) AddRow(a *nomad.Allocation) Sum {
	var tasks Sum
	for name, t := range a.TaskStates {
		failed := uint64(0)
		if t.Failed {
			failed = 1
		}
		tasks += Sum(0).Add([]string{name, t.State}, failed, t.Restarts, uint64(t.StartedAt.UnixMicro()), uint64(t.FinishedAt.UnixMicro()))
	}
	return s.Add([]string{a.ID, a.Name, a.Namespace, a.EvalID, a.NodeID, a.NodeName, a.JobID, a.TaskGroup, a.DesiredStatus, a.ClientStatus},
		uint64(tasks), uint64(a.CreateTime), uint64(a.ModifyTime), a.CreateIndex, a.ModifyIndex, a.JobVersion)
}

// SumOfList is the Sum of all its rows.
func SumOfList(list *nomad.AllocationListReply) (sum Sum) {
	for i := range list.Allocations {
		sum = sum.AddRow(&list.Allocations[i])
	}
	return sum
}

// SumOfJobs covers what tells a job's versions apart.
func SumOfJobs(list *nomad.JobListReply) (sum Sum) {
	for i := range list.Jobs {
		job := &list.Jobs[i]
		sum = sum.Add([]string{job.ID, job.Status}, job.ModifyIndex, job.JobModifyIndex)
	}
	return sum
}
