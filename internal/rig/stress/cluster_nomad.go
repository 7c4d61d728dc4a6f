package stress

import (
	"context"
	"slices"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

// A nomadCluster is real Nomad servers. It has one key: the value is the name of its only job.
type nomadCluster struct {
	*localcluster.Cluster
	http bool
}

func startNomadCluster(ctx context.Context, s settings) (nomadCluster, error) {
	c, err := localcluster.Start(ctx, localcluster.Config{Binary: s.nomad, Servers: s.servers})
	return nomadCluster{c, s.http}, err
}

func (n nomadCluster) addrOf(s *localcluster.Server) string {
	if n.http {
		return s.HTTP
	}
	return s.RPC
}

func (n nomadCluster) addrs() (addrs []string) {
	for _, s := range n.Servers() {
		addrs = append(addrs, n.addrOf(s))
	}
	return addrs
}

func (n nomadCluster) process(addr string) process { return n.Servers()[slices.Index(n.addrs(), addr)] }

func (n nomadCluster) leader(ctx context.Context) (string, error) {
	leader, err := n.Leader(ctx)
	if err != nil {
		return "", err
	}
	return n.addrOf(leader), nil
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
	var jobs []Job
	for _, job := range reply.Jobs {
		jobs = append(jobs, Job{Name: job.Name, JobModifyIndex: job.JobModifyIndex})
	}
	return readJobs(jobs, reply.Index)
}

func (n nomadCluster) put(ctx context.Context, c *client.Client, _ int, value uint64) (uint64, error) {
	reply, err := client.Call(ctx, c, nomad.JobRegister, nomad.JobRegisterRequest{Scope: n.scope(), Job: newJob(0, value)})
	if err != nil {
		return 0, err
	}
	return reply.JobModifyIndex, nil
}
