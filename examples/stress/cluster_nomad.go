package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

// A nomadCluster is real Nomad servers. It has one key: the value is the name of its only job.
type nomadCluster struct{ *localcluster.Cluster }

func startNomadCluster(ctx context.Context, program string, servers int) (nomadCluster, error) {
	c, err := localcluster.Start(ctx, localcluster.Config{Binary: program, Servers: servers})
	return nomadCluster{c}, err
}

func (n nomadCluster) addrs() []string { return n.Addrs() }

func (n nomadCluster) process(addr string) process { return n.Server(addr) }

func (n nomadCluster) leader(ctx context.Context) (string, error) {
	leader, err := n.Leader(ctx)
	if err != nil {
		return "", err
	}
	return leader.RPC, nil
}

func (n nomadCluster) settle(ctx context.Context) error { return n.Wait(ctx) }

func (n nomadCluster) close() { n.Close() }

func (n nomadCluster) scope() nomad.Scope {
	return nomad.Scope{Region: n.Region(), Namespace: nomad.DefaultNamespace}
}

func (n nomadCluster) get(ctx context.Context, c *client.Client, _ int, opts query.Options) (reading, error) {
	reply, err := client.Call(ctx, c, nomad.JobList, nomad.ListRequest{Options: opts, Scope: n.scope()})
	if err != nil {
		return reading{}, err
	}
	r := reading{index: reply.Index}
	for _, job := range reply.Jobs {
		if r.value, err = strconv.ParseUint(job.Name, 10, 64); err != nil {
			return r, fmt.Errorf("a job that the writer did not register: %w", err)
		}
		r.valueIndex = job.JobModifyIndex
	}
	return r, nil
}

func (n nomadCluster) put(ctx context.Context, c *client.Client, _ int, value uint64) (uint64, error) {
	task := nomad.Task{Name: "task", Driver: "exec", LogConfig: nomad.LogConfig{MaxFiles: 1, MaxFileSizeMB: 1}}
	reply, err := client.Call(ctx, c, nomad.JobRegister, nomad.JobRegisterRequest{Scope: n.scope(), Job: nomad.Job{
		ID: "stress", Name: strconv.FormatUint(value, 10), Region: n.Region(), Namespace: nomad.DefaultNamespace,
		Type: "service", Priority: 50, Datacenters: []string{"dc1"},
		TaskGroups: []nomad.TaskGroup{{Name: "group", Count: 1, Tasks: []nomad.Task{task}}},
	}})
	if err != nil {
		return 0, err
	}
	return reply.JobModifyIndex, nil
}
