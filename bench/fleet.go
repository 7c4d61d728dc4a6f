package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// checkSettings run from the defaults to the most relaxed.
var checkSettings = []client.Config{
	{LeaderCheck: time.Second, KeepAlive: 3 * time.Second},
	{LeaderCheck: 5 * time.Second, KeepAlive: 15 * time.Second},
	{LeaderCheck: 15 * time.Second, KeepAlive: 45 * time.Second},
}

// fleet measures what many clients, each with a parked poll, cost three real Nomad servers.
func fleet(ctx context.Context, s *settings) (*table, error) {
	s.progress.Print("starting three Nomad servers")
	starting, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cluster, err := localcluster.Start(starting, localcluster.Config{Binary: s.nomad, Servers: 3, Extra: telemetry})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()

	window := cmp.Or(s.window, 30*time.Second)
	t := &table{
		header: []string{
			"clients", "LeaderCheck", "KeepAlive", "servers' CPU (% of a core)", "per client (ms a minute)",
			"servers' heap and stacks (MiB)", "per client (KiB)", "servers' resident memory (MiB)", "clients' CPU (% of a core)",
		},
		note: fmt.Sprintf("Sums over three Nomad servers, from windows of %v. Figures per client are net of the first row.", window),
	}
	if err := sleep(ctx, min(window, 5*time.Second)); err != nil { // for the work of starting to end
		return nil, err
	}
	base, err := watchCluster(ctx, cluster, window)
	if err != nil {
		return nil, err
	}
	t.add("0", blank, blank, number(100*base.cores), blank, number(base.live/(1<<20)), blank, number(base.resident/(1<<20)), blank)

	for _, config := range checkSettings {
		s.progress.Printf("measuring %d clients with a LeaderCheck of %v", s.clients, config.LeaderCheck)
		config.Servers = cluster.Addrs()
		var cost clusterCost
		err := withAgents(ctx, config, s.clients, min(config.LeaderCheck, window), func(ctx context.Context) (err error) {
			cost, err = watchCluster(ctx, cluster, window)
			return err
		})
		if err != nil {
			return nil, err
		}
		clients := float64(s.clients)
		t.add(count(s.clients), config.LeaderCheck.String(), config.KeepAlive.String(),
			number(100*cost.cores), number((cost.cores-base.cores)*milliseconds(time.Minute)/clients),
			number(cost.live/(1<<20)), number((cost.live-base.live)/1024/clients),
			number(cost.resident/(1<<20)), number(100*cost.ownCores))
	}
	return t, nil
}
