package main

import (
	"context"
	"fmt"

	"github.com/punctual/punctual/bench/internal/contender"
)

// wake times one write that wakes many polls. Contenders that need a connection
// for each poll are left out: they would run out of ports.
func wake(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Incumbent, contender.Mixed, contender.Punctual, contender.GRPC)
	if err != nil {
		return nil, err
	}
	t := &table{
		header: titles(contenders),
		note:   fmt.Sprintf("From one write to the last poll's return. Medians of %d rounds, with ratios to the incumbent.", s.rounds),
	}
	for _, polls := range s.pollCounts(5_000, 50_000) {
		all, err := trial{polls: polls}.run(ctx, s, contenders)
		if err != nil {
			return nil, err
		}
		add := t.adder(count(polls)+" polls: ", contenders, all)
		add("wake-up (ms)", wakeUpMilliseconds)
		add("wake-up per poll (µs)", func(s sample) float64 { return 1000 * milliseconds(s.wakeUp) / float64(polls) })
		add("client memory per poll (KiB)", kibPerPoll)
	}
	return t, nil
}
