package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// telemetry has a Nomad server report on its own process, and collect garbage on request.
const telemetry = "enable_debug = true\ntelemetry { prometheus_metrics = true }\n"

const cpuMetric = "process_cpu_seconds_total"

// clusterCost is summed over the servers.
type clusterCost struct {
	cores          float64
	live, resident float64 // bytes
	ownCores       float64 // of this process, which runs the clients
}

// watchCluster reads CPU over the window, and then memory, so that the collection it forces is not counted.
func watchCluster(ctx context.Context, cluster *localcluster.Cluster, window time.Duration) (cost clusterCost, err error) {
	before, err := sumMetrics(ctx, cluster, cpuMetric)
	if err != nil {
		return cost, err
	}
	start, own := time.Now(), worker.OwnCPU()
	if err := sleep(ctx, window); err != nil {
		return cost, err
	}
	after, err := sumMetrics(ctx, cluster, cpuMetric)
	if err != nil {
		return cost, err
	}
	elapsed := time.Since(start).Seconds()
	cost.cores, cost.ownCores = (after-before)/elapsed, (worker.OwnCPU()-own).Seconds()/elapsed

	if cost.resident, err = sumMetrics(ctx, cluster, "process_resident_memory_bytes"); err != nil {
		return cost, err
	}
	for range 2 { // a pool takes two cycles to empty
		for _, server := range cluster.Servers() {
			if _, err := fetch(ctx, server, "/debug/pprof/heap?gc=1"); err != nil {
				return cost, err
			}
		}
	}
	cost.live, err = sumMetrics(ctx, cluster, "go_memstats_heap_alloc_bytes", "go_memstats_stack_inuse_bytes")
	return cost, err
}

func cpuOf(ctx context.Context, cluster *localcluster.Cluster, work func() error) (time.Duration, error) {
	before, beforeErr := sumMetrics(ctx, cluster, cpuMetric)
	err := work()
	after, afterErr := sumMetrics(ctx, cluster, cpuMetric)
	return time.Duration((after - before) * float64(time.Second)), errors.Join(beforeErr, err, afterErr)
}

func sumMetrics(ctx context.Context, cluster *localcluster.Cluster, names ...string) (sum float64, err error) {
	for _, server := range cluster.Servers() {
		text, err := cluster.Metrics(ctx, server)
		if err != nil {
			return 0, err
		}
		for _, name := range names {
			_, rest, _ := strings.Cut(text, "\n"+name+" ")
			line, _, _ := strings.Cut(rest, "\n")
			value, err := strconv.ParseFloat(line, 64)
			if err != nil {
				return 0, fmt.Errorf("%s does not report %s", server.Name, name)
			}
			sum += value
		}
	}
	return sum, nil
}

func fetch(ctx context.Context, server *localcluster.Server, path string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+server.HTTP+path, nil)
	if err != nil {
		return "", err
	}
	direct := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := direct.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s on %s: %s", path, server.Name, resp.Status)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, 64<<20))
	return string(body), err
}
