package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/bench/internal/workload"
)

// crowds measures a topic's server under one watcher and under many.
func crowds(ctx context.Context, s *settings) (*table, error) {
	many := s.pollCounts(2000)[0]
	t := &table{header: []string{"server CPU (ms)", "1 watcher", count(many) + " watchers"}, note: "Each watcher has a connection of its own. A late poll comes just after the change."}
	for _, late := range []bool{false, true} {
		title := map[bool]string{false: "parked", true: "late"}[late]
		s.progress.Printf("measuring a topic's server under %s polls", title)
		var figures [2]series
		for range s.rounds {
			for i, watchers := range []int{1, many} {
				one, err := crowdRound(ctx, s, watchers, late)
				if err != nil {
					return nil, err
				}
				figures[i] = append(figures[i], serverMilliseconds(one))
			}
		}
		t.add("one row changes, polls "+title, figures[0].String(), fmt.Sprintf("%v (%.2f×)", figures[1], figures[1].median()/figures[0].median()))
	}
	return t, nil
}

func crowdRound(ctx context.Context, s *settings, watchers int, late bool) (one sample, err error) {
	server, err := worker.StartServer(ctx, worker.ServerConfig{Contender: contender.Topics, Rows: s.listRows, Profile: s.profile("crowd", fmt.Sprint(watchers, "-", late), "server")})
	if err != nil {
		return one, err
	}
	defer server.Kill()
	crowd, err := worker.StartCrowd(ctx, worker.CrowdConfig{Server: server.Addr, Watchers: watchers})
	if err != nil {
		return one, err
	}
	defer crowd.Kill()
	pollIf := func(now bool) error {
		if !now {
			return nil
		}
		return crowd.Poll(ctx)
	}
	var got workload.Sum
	step := func() error {
		_, err := server.Edit(ctx, false)
		if err = cmp.Or(err, pollIf(late)); err == nil {
			got, err = crowd.Receive(ctx)
		}
		return cmp.Or(err, pollIf(!late), sleep(ctx, settleTime))
	}
	err = cmp.Or(pollIf(!late), step()) // which opens the streams
	for ; err == nil && one.Calls < int64(s.changes); one.Calls++ {
		err = cmp.Or(addCPU(ctx, &one.serverCPU, server.Process, step), sameSums(ctx, func(context.Context) (workload.Sum, error) { return got, nil }, server.Sum))
	}
	return one, cmp.Or(err, server.SaveCPUProfile(ctx))
}
