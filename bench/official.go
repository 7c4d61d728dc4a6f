package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/bench/internal/workload"
)

// noConnectionLimit lets nomad/api park a poll for each watcher. The rows that need it say so.
const noConnectionLimit = "limits { http_max_conns_per_client = 0 }\n"

// official compares package nomad with nomad/api, on one real server.
func official(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Official, contender.NoGzip, contender.Nomad)
	if err != nil {
		return nil, err
	}
	var t *table
	err = withNomad(ctx, s, 1, noConnectionLimit, func(n *nomadServer) (err error) {
		t, err = n.compare(ctx, contenders)
		return err
	})
	return t, err
}

func (n *nomadServer) compare(ctx context.Context, contenders []contender.Contender) (*table, error) {
	s := n.settings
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
