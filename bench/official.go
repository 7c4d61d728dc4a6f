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

// noConnectionLimit lets nomad/api park a poll for each watcher. The rows that need it say so.
const noConnectionLimit = "limits { http_max_conns_per_client = 0 }\n"

// official compares package nomad with nomad/api, on one real server.
func official(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Official, contender.Nomad)
	if err != nil {
		return nil, err
	}
	s.progress.Printf("starting a Nomad server with %d jobs", s.jobs)
	starting, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cluster, err := localcluster.Start(starting, localcluster.Config{Binary: s.nomad, Extra: telemetry + noConnectionLimit})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	writer, err := nomad.New(nomad.Config{Client: client.Config{Servers: cluster.Addrs()}})
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	n := &nomadServer{s, cluster, writer}
	if err := n.fill(starting); err != nil {
		return nil, err
	}

	t := &table{header: titles(contenders), note: fmt.Sprintf("Medians of %d rounds, with ratios to nomad/api.", s.rounds)}
	measure := func(title string, rows int, round func(*worker.Client) (sample, error)) (func(string, func(sample) float64), error) {
		s.progress.Print("measuring ", title)
		all := samples{}
		return t.adder(title+": ", contenders, all), takeTurns(s.rounds, contenders, func(name string) error {
			one, err := n.withClient(ctx, name, rows, round)
			all[name] = append(all[name], one)
			return err
		})
	}
	for _, list := range []struct {
		title string
		rows  int
	}{{"a list of one job", 0}, {"a list of " + count(s.jobs), s.jobs}} {
		add, err := measure(list.title, list.rows, func(c *worker.Client) (sample, error) { return n.calls(ctx, c) })
		if err != nil {
			return nil, err
		}
		add("calls a second", callsPerSecond)
		add("client CPU per call (µs)", cpuPerCall)
		add("server CPU per call (µs)", func(s sample) float64 { return 1000 * milliseconds(s.serverCPU) / float64(s.Calls) })
	}
	add, err := measure(count(s.clients)+" watchers, with no limit on connections", 0, func(c *worker.Client) (sample, error) { return n.wake(ctx, c) })
	if err != nil {
		return nil, err
	}
	add("wake-up (ms)", wakeUpMilliseconds)
	add("server CPU (ms)", func(s sample) float64 { return milliseconds(s.serverCPU) })
	return t, nil
}

type nomadServer struct {
	*settings
	cluster *localcluster.Cluster
	writer  *nomad.Client
}

// register makes a new version of a job that has nothing to place.
func (n *nomadServer) register(ctx context.Context, id string) error {
	_, err := n.writer.RegisterJob(ctx, nomad.JobRegisterRequest{Job: nomad.Job{
		ID: id, Name: id, Type: "batch", Priority: 50, Datacenters: []string{"dc1"},
		Meta: map[string]string{"version": strconv.FormatInt(time.Now().UnixNano(), 10)},
		TaskGroups: []nomad.TaskGroup{{Name: "api", Tasks: []nomad.Task{{
			Name: "server", Driver: "exec", LogConfig: nomad.LogConfig{MaxFiles: 1, MaxFileSizeMB: 1},
		}}}},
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
	if name == contender.Official {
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

func (n *nomadServer) calls(ctx context.Context, c *worker.Client) (one sample, err error) {
	if _, err := c.Run(ctx, worker.Load{Callers: 1, Length: n.round / 2}); err != nil { // a warm-up
		return one, err
	}
	one.serverCPU, err = cpuOf(ctx, n.cluster, func() (err error) {
		one.Work, err = c.Run(ctx, worker.Load{Callers: 1, Length: 2 * n.round})
		return err
	})
	return one, err
}

// wake times from before the write, since Nomad wakes polls before it answers. Nomad does not say how many are parked.
func (n *nomadServer) wake(ctx context.Context, c *worker.Client) (one sample, err error) {
	if err := errors.Join(c.Poll(ctx, n.clients), sleep(ctx, 3*n.round)); err != nil {
		return one, err
	}
	if returned, err := c.Returned(ctx); err != nil || returned.Polls > 0 {
		return one, cmp.Or(err, fmt.Errorf("%d polls returned before any write: %s", returned.Polls, returned.FirstError))
	}
	one.serverCPU, err = cpuOf(ctx, n.cluster, func() error {
		written := time.Now()
		if err := n.register(ctx, workload.SingleJob); err != nil {
			return err
		}
		returned, err := c.Join(ctx)
		one.wakeUp = returned.Last.Sub(written)
		return cmp.Or(err, returned.Err())
	})
	return one, errors.Join(err, n.settle(ctx))
}
