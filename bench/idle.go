package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
)

// idleCase is one connection on which nothing happens.
type idleCase struct {
	*rig
	contender contender.Contender
	polls     int
	before    idleReading
}

type idleReading struct {
	at                   time.Time
	clientCPU, serverCPU time.Duration
	traffic              worker.Traffic
}

// idle watches all cases through the same window; they do too little to disturb each other.
// The default window holds one of the garbage collections that Go forces every two minutes.
func idle(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Incumbent, contender.Mixed, contender.Punctual)
	if err != nil {
		return nil, err
	}
	var cases []*idleCase
	for _, polls := range append([]int{0}, s.pollCounts(1, 5_000, 50_000)...) {
		s.progress.Printf("parking %d polls", polls)
		for _, c := range contenders {
			r, err := startRig(ctx, s, rigConfig{contender: c.Name, trial: fmt.Sprintf("idle%d", polls), metered: true})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.Name, err)
			}
			defer r.kill()
			if err := r.park(ctx, polls); err != nil {
				return nil, fmt.Errorf("%s: %w", c.Name, err)
			}
			cases = append(cases, &idleCase{rig: r, contender: c, polls: polls})
		}
	}

	window := cmp.Or(s.window, 2*time.Minute)
	s.progress.Printf("watching for %v", window)
	if err := sleep(ctx, min(window, 2*time.Second)); err != nil { // for the work of parking to end
		return nil, err
	}
	for _, c := range cases {
		if c.before, err = c.read(ctx); err != nil {
			return nil, err
		}
	}
	if err := sleep(ctx, window); err != nil {
		return nil, err
	}

	t := &table{
		header: []string{"polls", "contender", "client CPU (ms)", "server CPU (ms)", "messages sent", "frames, both ways", "bytes, both ways", "target", "met"},
		note:   fmt.Sprintf("Each figure is for one minute of one connection, from a window of %v.", window),
	}
	for _, c := range cases {
		after, err := c.read(ctx)
		if err != nil {
			return nil, err
		}
		t.add(c.cells(after)...)
	}
	for _, c := range cases {
		if err := c.finish(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", c.contender.Name, err)
		}
	}
	return t, nil
}

func (c *idleCase) read(ctx context.Context) (r idleReading, err error) {
	var errs [3]error
	r.clientCPU, errs[0] = c.client.CPU(ctx)
	r.serverCPU, errs[1] = c.servers[0].CPU(ctx)
	r.traffic, errs[2] = c.servers[0].Traffic(ctx)
	r.at = time.Now()
	return r, errors.Join(errs[:]...)
}

func (c *idleCase) cells(after idleReading) []string {
	elapsed, traffic := after.at.Sub(c.before.at), after.traffic.Since(c.before.traffic)
	perMinute := func(x float64) string { return number(x / elapsed.Minutes()) }
	goal, met := blank, blank
	switch {
	case c.contender.Name == contender.Incumbent:
	case c.polls == 0:
		goal, met = "no message", verdict(traffic.Messages == 0)
	default: // a window can have a message at each end
		goal, met = "≤ 1 message a second", verdict(traffic.Messages <= int(elapsed.Seconds())+1)
	}
	return []string{
		count(c.polls), c.contender.Title,
		perMinute(milliseconds(after.clientCPU - c.before.clientCPU)), perMinute(milliseconds(after.serverCPU - c.before.serverCPU)),
		perMinute(float64(traffic.Messages)), perMinute(float64(traffic.Frames)), perMinute(float64(traffic.Bytes)), goal, met,
	}
}

// finish proves that the polls were alive all along.
func (c *idleCase) finish(ctx context.Context) error {
	if _, err := c.wake(ctx); err != nil {
		return err
	}
	return c.save(ctx, (*worker.Process).SaveCPUProfile)
}
