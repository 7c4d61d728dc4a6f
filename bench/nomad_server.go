package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
)

// withNomad starts one real server, with the jobs of the list.
func withNomad(ctx context.Context, s *settings, groups int, extra string, use func(*nomadServer) error) error {
	s.progress.Printf("starting a Nomad server with %d jobs", s.jobs)
	starting, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cluster, err := localcluster.Start(starting, localcluster.Config{Binary: s.nomad, Extra: telemetry + extra})
	if err != nil {
		return err
	}
	defer cluster.Close()
	writer, err := nomad.New(nomad.Config{Client: client.Config{Servers: cluster.Addrs()}})
	if err != nil {
		return err
	}
	defer writer.Close()
	n := &nomadServer{s, cluster, writer, groups}
	if err := n.fill(starting); err != nil {
		return err
	}

	return use(n)
}

type nomadServer struct {
	*settings
	cluster *localcluster.Cluster
	writer  *nomad.Client
	groups  int // of each job
}

// register makes a new version of a job that has nothing to place.
func (n *nomadServer) register(ctx context.Context, id string) error {
	var groups []nomad.TaskGroup
	for _, name := range []string{"api", "cache", "worker"}[:n.groups] {
		groups = append(groups, nomad.TaskGroup{Name: name, Tasks: []nomad.Task{{
			Name: "server", Driver: "exec", LogConfig: nomad.LogConfig{MaxFiles: 1, MaxFileSizeMB: 1},
		}}})
	}
	_, err := n.writer.RegisterJob(ctx, nomad.JobRegisterRequest{Job: nomad.Job{
		ID: id, Name: id, Type: "batch", Priority: 50, Datacenters: []string{"dc1"},
		Meta:       map[string]string{"version": strconv.FormatInt(time.Now().UnixNano(), 10)},
		TaskGroups: groups,
	}})
	return err
}

func (n *nomadServer) fill(ctx context.Context) error {
	var writers sync.WaitGroup
	errs := make([]error, 16)
	for w := range errs {
		writers.Go(func() {
			for i := w; i < n.jobs && errs[w] == nil; i += len(errs) {
				errs[w] = n.register(ctx, workload.JobID(i))
			}
		})
	}
	writers.Wait()
	return errors.Join(cmp.Or(errs...), n.register(ctx, workload.SingleJob), n.settle(ctx))
}

// settle waits until the scheduler has no work, which would count as the server's CPU and could wake a poll.
func (n *nomadServer) settle(ctx context.Context) error {
	for {
		reply, err := n.writer.Evaluations(ctx, nomad.ListRequest{Filter: `Status == "pending"`, PerPage: 1})
		if err != nil || len(reply.Evaluations) == 0 {
			return err
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func (n *nomadServer) withClient(ctx context.Context, name string, rows int, round func(*worker.Client) (sample, error)) (sample, error) {
	addr := n.cluster.Servers()[0].RPC
	if name == contender.Official || name == contender.NoGzip {
		addr = n.cluster.Servers()[0].HTTP
	}
	c, err := worker.StartClient(ctx, worker.ClientConfig{
		Contender: name, Servers: []string{addr}, Rows: rows, Profile: n.profile(name, fmt.Sprintf("jobs%d", rows), "client"),
	})
	if err != nil {
		return sample{}, err
	}
	defer c.Kill()
	one, err := round(c)
	return one, errors.Join(err, c.SaveCPUProfile(ctx))
}
