// Load parks long polls of the unmodified nomad/api on real Nomad servers, and kills the servers in turn.
// The pollers have httpapi beneath them, and must keep their deadlines. A second run without it is the control.
//
//	go run -C interop ./load -nomad /path/nomad
//
// It takes the flags of examples/stress except -http, and gives the same counts. -nomad is required,
// -duration is 9 minutes, and -max-wait is 5 minutes or half of -duration. It passes as that example does, with
// one more condition: of the polls that were due while there was a leader, 99 % must be late by at most -p99,
// which is 100 ms by default.
//
// The control follows, on a new cluster: the same pollers use the plain client, with no httpapi, for as long again
// or for -control. It knows one server. After an error a poller sleeps for 1 s and sends the same request again.
// Its figures are printed last, or under plain in JSON, and have no part in the verdict. They are:
//
//   - polls: polls that got an answer, after any number of errors.
//   - errors: every error that the client returned.
//   - early: polls that returned unchanged before their deadline, which counts from the first request.
//   - late_with_leader, late_without_leader: from that deadline to an unchanged answer. It includes the server's
//     jitter, up to a sixteenth of the wait.
//   - overdue: polls that were past their deadline when a change or the end of the run came. They are not in the
//     item above.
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
