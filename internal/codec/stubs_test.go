package codec

import (
	"fmt"
	"time"
)

// What a Nomad server sends for its lists, and the part that a client declares.

type Meta struct {
	Index       uint64
	LastContact time.Duration
	KnownLeader bool
	NextToken   string
}

type jobList[Job any] struct {
	Meta
	Jobs []Job
}

type allocList[Alloc any] struct {
	Meta
	Allocations []Alloc
}

type groupSummary struct{ Queued, Complete, Failed, Running, Starting, Lost, Unknown int }

type sentSummary struct {
	JobID, Namespace         string
	Summary                  map[string]groupSummary
	Children                 *struct{ Pending, Running, Dead int64 }
	CreateIndex, ModifyIndex uint64
}

type sentJob struct {
	ID, ParentID, Name, Namespace, NodePool, Type string
	Datacenters                                   []string
	Multiregion                                   *struct{}
	Priority                                      int
	Periodic, ParameterizedJob, Stop              bool
	Status, StatusDescription                     string
	JobSummary                                    *sentSummary
	CreateIndex, ModifyIndex, JobModifyIndex      uint64
	SubmitTime                                    int64
	Meta                                          map[string]string
}

type job struct {
	ID, ParentID, Name, Namespace, Type, Status string
	Datacenters                                 []string
	Priority                                    int
	Periodic, ParameterizedJob, Stop            bool
	JobSummary                                  *struct{ Summary map[string]groupSummary }
	CreateIndex, ModifyIndex, JobModifyIndex    uint64
	SubmitTime                                  int64
}

type sentEvent struct {
	Type, Message, DisplayMessage                        string
	Time                                                 int64
	Details                                              map[string]string
	FailsTask                                            bool
	RestartReason, SetupError, DriverError, KillError    string
	KillReason, DownloadError, ValidationError           string
	FailedSibling, VaultError, TaskSignalReason          string
	TaskSignal, DriverMessage, GenericSource             string
	ExitCode, Signal, KillTimeout, StartDelay, DiskLimit int64
}

type sentTaskState struct {
	State                              string
	Failed                             bool
	Restarts                           uint64
	LastRestart, StartedAt, FinishedAt time.Time
	Events                             []*sentEvent
}

type sentAlloc struct {
	ID, EvalID, Name, Namespace, NodeID, NodeName, JobID, JobType, TaskGroup string
	DesiredStatus, DesiredDescription, ClientStatus, ClientDescription       string
	FollowupEvalID, PreemptedByAllocation                                    string
	DesiredTransition                                                        struct{ Migrate, Reschedule, ForceReschedule *bool }
	TaskStates                                                               map[string]*sentTaskState
	AllocatedResources, DeploymentStatus, RescheduleTracker                  *struct{}
	PreemptedAllocations                                                     []string
	JobVersion, CreateIndex, ModifyIndex                                     uint64
	CreateTime, ModifyTime                                                   int64
}

type alloc struct {
	ID, EvalID, Name, Namespace, NodeID, NodeName, JobID, TaskGroup string
	DesiredStatus, ClientStatus                                     string
	TaskStates                                                      map[string]*struct {
		State     string
		Failed    bool
		Restarts  uint64
		StartedAt time.Time
	}
	JobVersion, CreateIndex, ModifyIndex uint64
	CreateTime, ModifyTime               int64
}

type listRequest struct {
	MinQueryIndex                uint64
	MaxQueryTime                 time.Duration
	AllowStale                   bool
	Region, Namespace, AuthToken string
}

var (
	someTime    = time.Date(2024, 5, 6, 7, 8, 9, 10, time.UTC)
	someMeta    = Meta{Index: 123456, KnownLeader: true}
	someRequest = listRequest{123456, 5 * time.Minute, true, "global", "default", uuid(1)}
)

func uuid(n int) string {
	return fmt.Sprintf("%08x-5f3a-4c1e-9b7d-%012x", uint32(n)*2654435761, uint64(n)*40503)
}

func sentJobs(rows int) *jobList[sentJob] {
	list := &jobList[sentJob]{Meta: someMeta}
	for i := range rows {
		id, index := fmt.Sprintf("service-%06d", i), uint64(100000+i)
		list.Jobs = append(list.Jobs, sentJob{
			ID: id, Name: id, Namespace: "default", NodePool: "default", Type: "service", Status: "running",
			Datacenters: []string{"dc1", "dc2"}, Priority: 50, SubmitTime: someTime.UnixNano(),
			CreateIndex: index, ModifyIndex: index, JobModifyIndex: index,
			JobSummary: &sentSummary{
				JobID: id, Namespace: "default", CreateIndex: index, ModifyIndex: index,
				Summary:  map[string]groupSummary{"web": {Running: 3, Complete: i % 7}},
				Children: &struct{ Pending, Running, Dead int64 }{},
			},
		})
	}
	return list
}

func sentAllocs(rows int) *allocList[sentAlloc] {
	var events []*sentEvent
	for _, name := range []string{"Received", "Task Setup", "Started"} {
		events = append(events, &sentEvent{
			Type: name, DisplayMessage: "Task " + name + " by client", Time: someTime.UnixNano(), Details: map[string]string{},
		})
	}
	list := &allocList[sentAlloc]{Meta: someMeta}
	for i := range rows {
		jobID, index := fmt.Sprintf("service-%06d", i/3), uint64(100000+i)
		list.Allocations = append(list.Allocations, sentAlloc{
			ID: uuid(i), EvalID: uuid(1e6 + i/3), NodeID: uuid(2e6 + i%500), NodeName: fmt.Sprintf("node-%03d", i%500),
			Name: fmt.Sprintf("%s.web[%d]", jobID, i%3), Namespace: "default", JobID: jobID, JobType: "service",
			TaskGroup: "web", DesiredStatus: "run", ClientStatus: "running", ClientDescription: "Tasks are running",
			TaskStates:  map[string]*sentTaskState{"server": {State: "running", StartedAt: someTime, Events: events}},
			CreateIndex: index, ModifyIndex: index, CreateTime: someTime.UnixNano(), ModifyTime: someTime.UnixNano(),
		})
	}
	return list
}
