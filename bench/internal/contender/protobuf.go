package contender

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/punctual/punctual/bench/internal/pb"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

func requestToProto(r workload.Request) *pb.Request {
	return &pb.Request{
		MinQueryIndex: r.MinQueryIndex, MaxQueryTime: int64(r.MaxQueryTime), AllowStale: r.AllowStale,
		Region: r.Region, Namespace: r.Namespace, AuthToken: r.AuthToken, Key: r.Key,
	}
}

func requestFromProto(r *pb.Request) workload.Request {
	return workload.Request{
		Options: query.Options{MinQueryIndex: r.MinQueryIndex, MaxQueryTime: time.Duration(r.MaxQueryTime), AllowStale: r.AllowStale},
		Region:  r.Region, Namespace: r.Namespace, AuthToken: r.AuthToken, Key: r.Key,
	}
}

func replyToProto(r *workload.Reply) *pb.Reply {
	return &pb.Reply{Index: r.Index, LastContact: int64(r.LastContact), KnownLeader: r.KnownLeader, Key: r.Key, Value: r.Value}
}

func replyFromProto(r *pb.Reply) workload.Reply {
	return workload.Reply{
		Meta: query.Meta{Index: r.Index, LastContact: time.Duration(r.LastContact), KnownLeader: r.KnownLeader},
		Key:  r.Key, Value: r.Value,
	}
}

func listToProto(list *nomad.AllocationListReply) *pb.ListReply {
	reply := &pb.ListReply{Index: list.Index, KnownLeader: list.KnownLeader}
	for _, a := range list.Allocations {
		tasks := make(map[string]*pb.TaskState)
		for name, t := range a.TaskStates {
			tasks[name] = &pb.TaskState{
				State: t.State, Failed: t.Failed, Restarts: t.Restarts,
				StartedAt: timeToProto(t.StartedAt), FinishedAt: timeToProto(t.FinishedAt),
			}
		}
		reply.Allocations = append(reply.Allocations, &pb.Allocation{
			Id: a.ID, Name: a.Name, Namespace: a.Namespace, EvalId: a.EvalID, NodeId: a.NodeID, NodeName: a.NodeName,
			JobId: a.JobID, TaskGroup: a.TaskGroup, DesiredStatus: a.DesiredStatus, ClientStatus: a.ClientStatus,
			TaskStates: tasks, CreateTime: a.CreateTime, ModifyTime: a.ModifyTime,
			CreateIndex: a.CreateIndex, ModifyIndex: a.ModifyIndex, JobVersion: a.JobVersion,
		})
	}
	return reply
}

// rowFromProto puts the row's tasks in the map that it is given.
func rowFromProto(a *pb.Allocation, tasks map[string]nomad.TaskState) nomad.Allocation {
	clear(tasks)
	for name, t := range a.TaskStates {
		tasks[name] = nomad.TaskState{
			State: t.State, Failed: t.Failed, Restarts: t.Restarts,
			StartedAt: timeFromProto(t.StartedAt), FinishedAt: timeFromProto(t.FinishedAt),
		}
	}
	return nomad.Allocation{
		ID: a.Id, Name: a.Name, Namespace: a.Namespace, EvalID: a.EvalId, NodeID: a.NodeId, NodeName: a.NodeName,
		JobID: a.JobId, TaskGroup: a.TaskGroup, DesiredStatus: a.DesiredStatus, ClientStatus: a.ClientStatus,
		TaskStates: tasks, CreateTime: a.CreateTime, ModifyTime: a.ModifyTime,
		CreateIndex: a.CreateIndex, ModifyIndex: a.ModifyIndex, JobVersion: a.JobVersion,
	}
}

func timeToProto(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func timeFromProto(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
