// Load parks long polls of the unmodified nomad/api on real Nomad servers, and kills the servers in turn.
// The pollers have httpapi beneath them, and must keep their deadlines. A second run without it is the control.
//
//	go run -C interop ./load -nomad /path/nomad
//
// docs/stress.md explains the flags and each count.
package main

import (
	"context"
	"net/http"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/punctual/punctual/internal/rig/stress"
)

func main() {
	stress.Program{Name: "load", Duration: 9 * time.Minute, MaxWait: 5 * time.Minute, Lister: newLister, Compare: true}.Main()
}

// newLister gets a nil client for the control, so that nomad/api uses its own.
func newLister(baseURL string, c *http.Client) (stress.ListJobs, error) {
	nomad, err := api.NewClient(&api.Config{Address: baseURL, HttpClient: c})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, prefix string, index uint64, wait time.Duration) ([]stress.Job, uint64, error) {
		opts := api.QueryOptions{Prefix: prefix, WaitIndex: index, WaitTime: wait}
		stubs, meta, err := nomad.Jobs().List(opts.WithContext(ctx))
		if err != nil {
			return nil, 0, err
		}
		var jobs []stress.Job
		for _, stub := range stubs {
			jobs = append(jobs, stress.Job{Name: stub.Name, JobModifyIndex: stub.JobModifyIndex})
		}
		return jobs, meta.LastIndex, nil
	}, nil
}
