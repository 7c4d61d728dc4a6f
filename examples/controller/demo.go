package main

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/examples/internal/script"
	"github.com/punctual/punctual/nomad"
)

const demoStep = time.Second

// demonstrate runs c on a made-up cluster, while a job is placed, the leader dies and an allocation fails.
func demonstrate(ctx context.Context, c controller) error {
	var cleanups script.Cleanups
	defer cleanups.Run()
	cluster := clustertest.New(&cleanups, clustertest.Config{Election: demoStep / 4})
	statuses := clustertest.NewTable[[]string](cluster, nil)
	clustertest.HandleQuery(statuses, nomad.AllocationList, listAllocations)
	nodes := clustertest.NewTable[[]nomad.NodeStub](cluster, nil)
	clustertest.HandleQuery(nodes, nomad.NodeList, func(all []nomad.NodeStub, _ *nomad.ListRequest) (*nomad.NodeListReply, error) {
		return &nomad.NodeListReply{Nodes: all}, nil
	})
	nodes.Set([]nomad.NodeStub{{ID: "node", Status: "ready"}})
	c.log.Print("no servers given: watching three made-up ones in this process")

	steps := []func(){
		func() { statuses.Set([]string{"pending", "pending"}) },
		func() { // a burst, with one summary
			statuses.Set([]string{"running", "pending"})
			time.Sleep(demoStep / 5)
			statuses.Set([]string{"running", "running"})
		},
		func() {
			c.log.Print("killing the leader")
			cluster.Kill(cluster.Leader())
		},
		func() {},
		func() { statuses.Set([]string{"running", "failed"}) },
		func() { statuses.Set([]string{"running"}) },
	}
	return script.Play(ctx, demoStep, steps, func(ctx context.Context) error {
		return c.run(ctx, nomad.Config{Client: cluster.ClientConfig()})
	})
}

func listAllocations(statuses []string, _ *nomad.ListRequest) (*nomad.AllocationListReply, error) {
	var reply nomad.AllocationListReply
	for i, status := range statuses {
		reply.Allocations = append(reply.Allocations, nomad.Allocation{
			ID: fmt.Sprint(i), Name: fmt.Sprintf("web.app[%d]", i), NodeID: "node", ClientStatus: status,
		})
	}
	return &reply, nil
}
