package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

// driver runs allocations.
type driver interface {
	start(nomad.Allocation)
	stop(id string)
}

// assignment maps the ID of each of the node's allocations to its AllocModifyIndex.
type assignment map[string]uint64

// watch keeps the newest assignment in latest, which has room for one.
//
// An allocation that leaves the assignment is stopped, so an old or empty answer
// would stop healthy work. A watch never goes back to one, even with AllowStale. It
// starts from the leader, since it has nothing to compare its first answer with.
func (a *agent) watch(ctx context.Context, latest chan assignment) {
	req := nomad.ClientAllocationsRequest{
		Options:  query.Options{AllowStale: true},
		NodeID:   a.node.ID,
		SecretID: a.node.SecretID,
	}
	for update, err := range a.client.WatchClientAllocations(ctx, req, client.StartFromLeader()) {
		if err != nil {
			a.log.Warn("cannot hear of new work; what runs goes on", "error", err)
			continue
		}
		select {
		case <-latest:
		default:
		}
		latest <- update.Reply.Allocations
	}
}

// work is what the node runs. One goroutine owns it.
type work struct {
	*agent
	handled    assignment // the versions that have been acted on
	running    map[string]bool
	unreported map[string]nomad.AllocationUpdate
}

func newWork(a *agent) *work {
	return &work{agent: a, handled: assignment{}, running: map[string]bool{}, unreported: map[string]nomad.AllocationUpdate{}}
}

// follow makes the work match each assignment, until ctx ends.
func (w *work) follow(ctx context.Context, assignments <-chan assignment) {
	var wanted assignment
	var retry <-chan time.Time
	for {
		select {
		case wanted = <-assignments:
		case <-retry:
		case <-ctx.Done():
			return
		}
		retry = nil
		if err := errors.Join(w.reconcile(ctx, wanted), w.report(ctx)); err != nil && ctx.Err() == nil {
			w.log.Warn("work is out of step; trying again", "error", err)
			retry = time.After(retryPause)
		}
	}
}

func (w *work) reconcile(ctx context.Context, wanted assignment) error {
	for id := range w.handled {
		if _, ok := wanted[id]; !ok {
			w.stop(id)
			delete(w.handled, id)
			delete(w.unreported, id)
		}
	}

	var changed []string
	for id, version := range wanted {
		if w.handled[id] != version {
			changed = append(changed, id)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	// The leader answers this, so it is at least as new as the assignment.
	reply, err := w.client.AllocationBatch(ctx, nomad.AllocationBatchRequest{Scope: w.scope(), AllocIDs: changed})
	if err != nil {
		return err
	}
	for _, alloc := range reply.Allocations {
		w.apply(alloc)
		w.handled[alloc.ID] = wanted[alloc.ID]
	}
	// A missing allocation is left out of the reply; older servers leave out all the others too.
	if len(reply.Allocations) != len(changed) {
		return errors.New("an assigned allocation no longer exists")
	}
	return nil
}

func (w *work) apply(alloc nomad.Allocation) {
	over := slices.Contains([]string{"complete", "failed", "lost"}, alloc.ClientStatus)
	status := "running"
	switch {
	case over || alloc.DesiredStatus != "run":
		w.stop(alloc.ID)
		status = "complete"
	case !w.running[alloc.ID]:
		w.driver.start(alloc)
		w.running[alloc.ID] = true
	}
	delete(w.unreported, alloc.ID)
	if !over && status != alloc.ClientStatus {
		w.unreported[alloc.ID] = nomad.AllocationUpdate{ID: alloc.ID, NodeID: w.node.ID, ClientStatus: status}
	}
}

func (w *work) stop(id string) {
	if w.running[id] {
		w.driver.stop(id)
		delete(w.running, id)
	}
}

// stopAll reports nothing: the work did not complete, and servers mark it lost
// when the node leaves.
func (w *work) stopAll() {
	for id := range w.running {
		w.stop(id)
		delete(w.unreported, id)
	}
}

func (w *work) report(ctx context.Context) error {
	if len(w.unreported) == 0 {
		return nil
	}
	req := nomad.AllocationUpdateRequest{Scope: w.scope(), Updates: slices.Collect(maps.Values(w.unreported))}
	if _, err := w.client.UpdateAllocations(ctx, req); err != nil {
		return err
	}
	clear(w.unreported)
	return nil
}
