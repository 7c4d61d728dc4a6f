package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/watch"
)

// controller has two consumers and a readiness check, on one poll for allocations and one for nodes.
type controller struct {
	log   *log.Logger
	ready net.Listener // may be nil
}

// run returns when ctx ends, or if it cannot get a first state for any reason but an outage.
func (c controller) run(ctx context.Context, cfg nomad.Config) error {
	client, err := nomad.New(cfg)
	if err != nil {
		return err
	}
	defer client.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	allocs := watch.Share(ctx, client.WatchAllocations, nomad.ListRequest{})
	nodes := watch.Share(ctx, client.WatchNodes, nomad.ListRequest{})

	if c.ready != nil {
		server := &http.Server{Handler: watch.ReadyHandler(10*time.Second, allocs, nodes), ReadHeaderTimeout: 5 * time.Second}
		defer server.Close()
		running.Go(func() { _ = server.Serve(c.ready) }) // if it stops, the checks fail and say so
	}
	running.Go(func() { c.react(ctx, allocs) })
	return c.summarize(ctx, allocs, nodes)
}

// allocation has only the fields that the controller reacts to, so no other counts as a change.
type allocation struct{ id, name, status string }

func allocationsOf(reply *nomad.AllocationListReply) (all []allocation) {
	for _, a := range reply.Allocations {
		all = append(all, allocation{a.ID, a.Name, a.ClientStatus})
	}
	return all
}

// react stands where a real controller would register a backend, or page someone.
func (c controller) react(ctx context.Context, allocs *watch.Shared[nomad.AllocationListReply]) {
	id := func(a allocation) string { return a.id }
	for diff, err := range watch.Changes(allocs.Updates(ctx), allocationsOf, id) {
		if err != nil {
			continue // the next diff leads on from the last one
		}
		for _, a := range diff.Added {
			c.log.Printf("%q appeared, and is %q", a.name, a.status)
		}
		for _, a := range diff.Changed {
			c.log.Printf("%q is now %q", a.name, a.status)
		}
		for _, a := range diff.Removed {
			c.log.Printf("%q is gone", a.name)
		}
	}
}

// summarize stands where a real controller would render a file.
func (c controller) summarize(ctx context.Context, allocs *watch.Shared[nomad.AllocationListReply], nodes *watch.Shared[nomad.NodeListReply]) error {
	started := false
	for err := range watch.Any(ctx, []watch.Watch{allocs, nodes}, watch.Quiet(500*time.Millisecond, 5*time.Second)) {
		if err != nil {
			if !started && !errors.Is(err, rpc.ErrUnavailable) {
				return err // a wrong setting, most likely
			}
			c.log.Print("waiting: ", err)
			continue
		}
		a, allocsErr := allocs.Get(ctx)
		n, nodesErr := nodes.Get(ctx)
		if allocsErr != nil || nodesErr != nil {
			continue // a watch has ended, and the loop is about to
		}
		started = true
		c.log.Print(summary(a.Allocations, n.Nodes))
	}
	return nil
}

func summary(allocs []nomad.Allocation, nodes []nomad.NodeStub) string {
	ready := map[string]bool{}
	for _, node := range nodes {
		if node.Status == "ready" {
			ready[node.ID] = true
		}
	}
	running := 0
	for _, a := range allocs {
		if a.ClientStatus == "running" && ready[a.NodeID] {
			running++
		}
	}
	return fmt.Sprintf("summary: ready nodes %d, allocations running on them %d", len(ready), running)
}
