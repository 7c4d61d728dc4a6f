package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/bench/internal/workload"
)

// settleTime follows each change. It covers a watch's MinInterval, its next poll, and the garbage collection that it began.
const settleTime = 110 * time.Millisecond

// change measures what one change of a long list costs a shared watch, and its server.
func change(ctx context.Context, s *settings) (*table, error) {
	suited := []string{contender.Topics, contender.Reuse, contender.GRPC, contender.VTProto}
	if s.release != "" {
		dir, err := os.MkdirTemp("", "punctual-release-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		if s.releaseProgram, err = buildRelease(ctx, s.release, dir); err != nil {
			return nil, err
		}
		suited = append(suited, contender.Release)
	}
	contenders, err := s.among(suited...)
	if err != nil {
		return nil, err
	}
	t := &table{header: titles(contenders), note: fmt.Sprintf("For each change of a list of %s rows. Medians of %d rounds of %d changes.", count(s.listRows), s.rounds, s.changes)}
	for _, work := range []changeWork{{"one row changes", 1, false, true}, {"one row changes", s.rounds, false, false}, {"every row changes", s.rounds, true, false}} {
		all, err := work.run(ctx, s, contenders)
		if err != nil {
			return nil, err
		}
		add := t.adder(work.title+": ", contenders, all)
		if work.metered {
			add("bytes, both ways", func(s sample) float64 { return float64(s.bytes) / float64(s.Calls) })
			continue
		}
		add("client CPU (ms)", clientMilliseconds)
		add("server CPU (ms)", serverMilliseconds)
		for i, c := range contenders { // their server converts the whole list each time, which a real one need not
			if c.Name == contender.GRPC || c.Name == contender.VTProto {
				t.rows[len(t.rows)-1][1+i] = blank
			}
		}
	}
	return t, nil
}

func clientMilliseconds(s sample) float64 { return milliseconds(s.CPU) / float64(s.Calls) }
func serverMilliseconds(s sample) float64 { return milliseconds(s.serverCPU) / float64(s.Calls) }

type changeWork struct {
	title             string
	rounds            int
	everyRow, metered bool // counting bytes slows a server
}

func (w changeWork) run(ctx context.Context, s *settings, contenders []contender.Contender) (samples, error) {
	s.progress.Print("measuring a watch while ", w.title)
	rigs, all := map[string]*rig{}, samples{}
	defer func() {
		for _, r := range rigs {
			r.kill()
		}
	}()
	err := takeTurns(w.rounds, contenders, func(name string) (err error) {
		if rigs[name] == nil {
			r, err := startRig(ctx, s, rigConfig{contender: name, trial: fmt.Sprintf("change-%t", w.everyRow), listRows: s.listRows, metered: w.metered})
			if err != nil {
				return err
			}
			rigs[name] = r
			if err := startWatch(ctx, r.client); err != nil {
				return err
			}
		}
		one, err := w.round(ctx, s, rigs[name])
		all[name] = append(all[name], one)
		return err
	})
	for _, r := range rigs {
		err = cmp.Or(err, r.save(ctx, (*worker.Process).SaveCPUProfile))
	}
	return all, err
}

func startWatch(ctx context.Context, c *worker.Client) error {
	if err := c.Watch(ctx); err != nil {
		return err
	}
	_, err := c.Await(ctx, 1)
	return cmp.Or(err, sleep(ctx, settleTime))
}

func (w changeWork) round(ctx context.Context, s *settings, r *rig) (one sample, err error) {
	server := r.servers[0]
	before, err := server.Traffic(ctx)
	for ; err == nil && one.Calls < int64(s.changes); one.Calls++ {
		err = addCPU(ctx, &one.serverCPU, server.Process, func() error {
			return addCPU(ctx, &one.CPU, r.client.Process, func() error {
				index, err := server.Edit(ctx, w.everyRow)
				if err == nil {
					_, err = r.client.Await(ctx, index)
				}
				return cmp.Or(err, sleep(ctx, settleTime))
			})
		})
		err = cmp.Or(err, sameSums(ctx, r.client.Sum, server.Sum))
	}
	after, errAfter := server.Traffic(ctx)
	one.bytes = after.Since(before).Bytes
	return one, cmp.Or(err, errAfter)
}

// addCPU adds to total what the process uses during work.
func addCPU(ctx context.Context, total *time.Duration, p *worker.Process, work func() error) error {
	before, err := p.CPU(ctx)
	if err = cmp.Or(err, work()); err != nil {
		return err
	}
	after, err := p.CPU(ctx)
	*total += after - before
	return err
}

func sameSums(ctx context.Context, watched, stored func(context.Context) (workload.Sum, error)) error {
	got, err := watched(ctx)
	want, errWant := stored(ctx)
	if err = cmp.Or(err, errWant); err == nil && got != want {
		return errors.New("the watch's state is not the server's")
	}
	return err
}
