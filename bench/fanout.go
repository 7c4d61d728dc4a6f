package main

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
)

// fanout measures the server while one large write reaches many agents, each on its own connection, under mutual TLS.
func fanout(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Stream, contender.Punctual, contender.Topics)
	if err != nil {
		return nil, err
	}
	t := &table{
		header: titles(contenders),
		note:   fmt.Sprintf("One write of 256 KiB, under mutual TLS. Medians of %d rounds, with ratios to grpc-go.", s.rounds),
	}
	for _, agents := range s.pollCounts(2000) {
		s.progress.Printf("measuring the fan-out to %d agents", agents)
		all := samples{}
		err := takeTurns(s.rounds, contenders, func(name string) error {
			one, err := fanOut(ctx, s, name, agents)
			all[name] = append(all[name], one)
			return err
		})
		if err != nil {
			return nil, err
		}
		add := t.adder(count(agents)+" agents: ", contenders, all)
		add("until the last has it (ms)", wakeUpMilliseconds)
		add("server CPU (ms)", func(s sample) float64 { return milliseconds(s.serverCPU) })
		add("server's peak resident memory (MiB)", func(s sample) float64 { return float64(s.peak) / (1 << 20) })
		add("its growth by the write (MiB)", func(s sample) float64 { return float64(s.peakGrowth) / (1 << 20) })
	}
	return t, nil
}

// fanOut fails if a poll does, or if one of Punctual's connections is retired.
func fanOut(ctx context.Context, s *settings, name string, agents int) (one sample, err error) {
	r, err := startRig(ctx, s, rigConfig{contender: name, trial: fmt.Sprintf("fanout%d", agents), fanout: true})
	if err != nil {
		return one, err
	}
	defer r.kill()
	const together = 100 // more handshakes at once would measure how dials time out
	if err := r.parkBy(ctx, agents, together); err != nil {
		return one, err
	}
	if err := sleep(ctx, min(s.round, time.Second)); err != nil { // for the work of parking to end
		return one, err
	}
	before, err := r.servers[0].Usage(ctx)
	if err != nil {
		return one, err
	}
	if one.wakeUp, err = r.wake(ctx); err != nil {
		return one, err
	}
	after, err := r.servers[0].Usage(ctx)
	if err != nil {
		return one, err
	}
	one.serverCPU, one.peak, one.peakGrowth = after.CPU-before.CPU, after.Peak, after.Peak-before.Peak
	return one, r.save(ctx, (*worker.Process).SaveCPUProfile)
}
