package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
)

// changeOnNomad measures what one changed job costs a watch of all jobs, on a real server.
func changeOnNomad(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Official, contender.NoGzip, contender.Nomad, contender.NomadReuse)
	if err != nil {
		return nil, err
	}
	t := &table{header: titles(contenders), note: fmt.Sprintf("For each new state of a list of %s jobs. Medians of %d rounds of %d changes.", count(s.jobs), s.rounds, s.changes)}
	for _, groups := range []int{1, 3} {
		all := samples{}
		err := withNomad(ctx, s, groups, "", func(n *nomadServer) error {
			return takeTurns(s.rounds, contenders, func(name string) error {
				one, err := n.withClient(ctx, name, s.jobs, func(c *worker.Client) (sample, error) { return n.changeJobs(ctx, c) })
				all[name] = append(all[name], one)
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		t.adder(fmt.Sprintf("one job changes, task groups %d: ", groups), contenders, all)("client CPU (ms)", clientMilliseconds)
	}
	return t, nil
}

// changeJobs counts the states that the watch sees, since a write can give more than one.
func (n *nomadServer) changeJobs(ctx context.Context, c *worker.Client) (one sample, err error) {
	err = startWatch(ctx, c)
	for i := 0; err == nil && i < n.changes; i++ {
		var stored *nomad.JobListReply
		err = addCPU(ctx, &one.CPU, c.Process, func() (err error) {
			if err = cmp.Or(n.register(ctx, workload.JobID(i*997%n.jobs)), n.settle(ctx), sleep(ctx, settleTime)); err != nil {
				return err
			}
			if stored, err = n.writer.Jobs(ctx, nomad.ListRequest{Prefix: workload.JobPrefix}); err != nil {
				return err
			}
			var newest uint64 // the list's own index can move without its contents
			for _, job := range stored.Jobs {
				newest = max(newest, job.ModifyIndex)
			}
			states, err := c.Await(ctx, newest)
			one.Calls = int64(states - 1)
			return err
		})
		if err == nil {
			err = sameSums(ctx, c.Sum, func(context.Context) (workload.Sum, error) { return workload.SumOfJobs(stored), nil })
		}
	}
	return one, err
}
