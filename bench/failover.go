package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
)

// The target: this many polls are parked again within this long, in the worst try, and none fails.
const (
	failoverPolls = 10_000
	failoverBound = time.Second
)

// failover times polls on their way from a killed server to another.
func failover(ctx context.Context, s *settings) (*table, error) {
	suited := []string{contender.Mixed, contender.Punctual}
	if s.contenders != nil { // only on request: when a large session ends, its reads can spin for minutes
		suited = append(suited, contender.Retrying)
	}
	contenders, err := s.among(suited...)
	if err != nil {
		return nil, err
	}
	t := &table{
		header: []string{"polls", "contender", "tries", "median (ms)", "per poll (µs)", "worst (ms)", "errors", fmt.Sprintf("within %v, no error", failoverBound)},
		note:   "From SIGKILL to the last poll parked again at another server.",
	}
	for _, polls := range s.pollCounts(5_000, failoverPolls, 50_000) {
		s.progress.Printf("measuring the failover of %d polls", polls)
		tries := s.rounds
		if polls == failoverPolls {
			tries = s.tries
		}
		times, failed := map[string]series{}, map[string]int{}
		err := takeTurns(tries, contenders, func(name string) error {
			took, errs, err := failOver(ctx, s, name, polls)
			times[name] = append(times[name], milliseconds(took))
			failed[name] += errs
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, c := range contenders {
			took, met := times[c.Name], blank
			if polls == failoverPolls && c.Name != contender.Retrying {
				met = verdict(slices.Max(took) <= milliseconds(failoverBound) && failed[c.Name] == 0)
			}
			t.add(count(polls), c.Title, count(tries), took.String(), number(1000*took.median()/float64(polls)),
				number(slices.Max(took)), count(failed[c.Name]), met)
		}
	}
	return t, nil
}

// failOver makes one try. Every poll must then hear a write at the second server, or it counts as failed.
func failOver(ctx context.Context, s *settings, name string, polls int) (took time.Duration, failed int, err error) {
	r, err := startRig(ctx, s, rigConfig{contender: name, trial: fmt.Sprintf("failover%d", polls), standby: true})
	if err != nil {
		return 0, 0, err
	}
	defer r.kill()
	if err := r.park(ctx, polls); err != nil {
		return 0, 0, err
	}

	victim, killed := r.servers[0], time.Now()
	victim.Kill()
	r.servers = r.servers[1:]
	parked, _, err := r.settle(ctx, polls)
	if err != nil {
		return 0, 0, err
	}
	if err := r.save(ctx, (*worker.Process).SaveCPUProfile); err != nil {
		return 0, 0, err
	}
	if err := r.save(ctx, (*worker.Process).SaveHeapProfile); err != nil {
		return 0, 0, err
	}

	_, returned, err := r.write(ctx)
	switch {
	case err != nil:
		return 0, 0, err
	case parked.Polls == 0:
		return 0, 0, fmt.Errorf("no poll reached the second server: %s", returned.FirstError)
	case returned.Errors > 0:
		s.progress.Printf("%s: %d polls failed: %s", name, returned.Errors, returned.FirstError)
	}
	return parked.Last.Sub(killed), returned.Errors, nil
}
