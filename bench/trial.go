package main

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
)

// trial is one kind of work: polls that park if there are any, and else calls.
type trial struct {
	callers, listRows, polls int
}

func (t trial) String() string {
	switch {
	case t.polls > 0:
		return fmt.Sprintf("polls%d", t.polls)
	case t.listRows > 0:
		return "list"
	}
	return fmt.Sprintf("callers%d", t.callers)
}

// sample is what one round of a trial found.
type sample struct {
	worker.Work
	bytesPerPoll      float64
	bytes             int // on the wire
	wakeUp, serverCPU time.Duration
	peak, peakGrowth  int64 // of the server's resident memory
}

// samples holds each contender's rounds, by its name.
type samples map[string][]sample

func (all samples) series(name string, figure func(sample) float64) (s series) {
	for _, one := range all[name] {
		s = append(s, figure(one))
	}
	return s
}

// takeTurns gives each contender one turn in each round, and the first turn to
// each in rotation, so that whatever else the machine does falls on all alike.
func takeTurns(rounds int, contenders []contender.Contender, turn func(name string) error) error {
	for round := range rounds {
		for i := range contenders {
			name := contenders[(round+i)%len(contenders)].Name
			if err := turn(name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (t trial) run(ctx context.Context, s *settings, contenders []contender.Contender) (samples, error) {
	s.progress.Printf("measuring %v", t)
	if t.polls == 0 {
		return t.runCalls(ctx, s, contenders)
	}
	all := samples{}
	return all, takeTurns(s.rounds, contenders, func(name string) error {
		one, err := t.parkAndWake(ctx, s, name)
		all[name] = append(all[name], one)
		return err
	})
}

func (t trial) runCalls(ctx context.Context, s *settings, contenders []contender.Contender) (samples, error) {
	rigs := map[string]*rig{}
	defer func() {
		for _, r := range rigs {
			r.kill()
		}
	}()
	err := takeTurns(1, contenders, func(name string) error {
		r, err := startRig(ctx, s, rigConfig{contender: name, trial: t.String(), listRows: t.listRows})
		if err != nil {
			return err
		}
		rigs[name] = r
		_, err = r.client.Run(ctx, worker.Load{Callers: t.callers, Length: s.round / 2}) // a warm-up
		return err
	})
	if err != nil {
		return nil, err
	}
	all := samples{}
	err = takeTurns(s.rounds, contenders, func(name string) error {
		work, err := rigs[name].client.Run(ctx, worker.Load{Callers: t.callers, Length: s.round})
		all[name] = append(all[name], sample{Work: work})
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, takeTurns(1, contenders, func(name string) error {
		if err := rigs[name].save(ctx, (*worker.Process).SaveCPUProfile); err != nil {
			return err
		}
		return rigs[name].save(ctx, (*worker.Process).SaveHeapProfile)
	})
}

// parkAndWake starts new processes, since Go keeps the goroutines and maps of an earlier round for reuse.
func (t trial) parkAndWake(ctx context.Context, s *settings, name string) (one sample, err error) {
	r, err := startRig(ctx, s, rigConfig{contender: name, trial: t.String()})
	if err != nil {
		return one, err
	}
	defer r.kill()
	before, err := r.client.Memory(ctx)
	if err != nil {
		return one, err
	}
	if err := r.park(ctx, t.polls); err != nil {
		return one, err
	}
	after, err := r.client.Memory(ctx)
	if err != nil {
		return one, err
	}
	one.bytesPerPoll = float64(after-before) / float64(t.polls)
	if err := r.save(ctx, (*worker.Process).SaveHeapProfile); err != nil {
		return one, err
	}
	if one.wakeUp, err = r.wake(ctx); err != nil {
		return one, err
	}
	return one, r.save(ctx, (*worker.Process).SaveCPUProfile)
}
