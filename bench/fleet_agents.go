package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

const watchedPath = "bench"

// withAgents runs measure while n clients each have a poll parked. They start over
// the length of spread, since checks that come together cost a server less. It
// fails unless every poll waited until measure had ended, and then heard a write.
func withAgents(ctx context.Context, config client.Config, n int, spread time.Duration, measure func(context.Context) error) error {
	writer, err := nomad.New(nomad.Config{Client: config})
	if err != nil {
		return err
	}
	defer writer.Close()
	index, err := writeVariable(ctx, writer, "before")
	if err != nil {
		return err
	}

	var (
		polls   sync.WaitGroup
		written atomic.Bool
	)
	defer polls.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	start := time.Now()
	for i := range n {
		polls.Go(func() {
			if sleep(ctx, time.Until(start.Add(spread*time.Duration(i)/time.Duration(n)))) != nil {
				return
			}
			if err := awaitWrite(ctx, config, index); err != nil {
				fail(err)
			} else if !written.Load() {
				fail(errors.New("a poll returned before the write"))
			}
		})
	}

	const toPark = time.Second
	if err := sleep(ctx, spread+toPark); err != nil {
		return err
	}
	if err := measure(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	written.Store(true)
	if _, err := writeVariable(ctx, writer, "after"); err != nil {
		return err
	}
	defer time.AfterFunc(time.Minute, func() { fail(errors.New("a poll did not hear the write")) }).Stop()
	polls.Wait()
	return context.Cause(ctx)
}

// awaitWrite is one agent: a client of its own, and a stale poll, which stays on the server that it reached.
func awaitWrite(ctx context.Context, config client.Config, index uint64) error {
	c, err := nomad.New(nomad.Config{Client: config})
	if err != nil {
		return err
	}
	defer c.Close()
	reply, err := c.Variable(ctx, nomad.VariableRequest{
		Options: query.Options{MinQueryIndex: index, MaxQueryTime: workload.PollWait, AllowStale: true}, Path: watchedPath,
	})
	if err == nil && (reply.Variable == nil || reply.Variable.Items["state"] != "after") {
		err = fmt.Errorf("wrong reply: %+v", reply.Variable)
	}
	return err
}

func writeVariable(ctx context.Context, c *nomad.Client, state string) (index uint64, err error) {
	reply, err := c.ApplyVariable(ctx, nomad.VariableApplyRequest{
		Op: nomad.VariableSet, Variable: nomad.Variable{Path: watchedPath, Items: map[string]string{"state": state}},
	})
	if err != nil {
		return 0, err
	}
	return reply.Index, nil
}
