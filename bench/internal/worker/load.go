package worker

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/bench/internal/workload"
)

// Load is callers that each call again as soon as they are answered: for the list
// if the client has one, and else for an item.
type Load struct {
	Callers int
	Length  time.Duration
}

// Work is what a client did under a Load. Each caller makes at least one call.
type Work struct {
	Calls        int64
	Elapsed, CPU time.Duration
}

// Run fails if any call fails, or has a wrong reply.
func (c *Client) Run(ctx context.Context, load Load) (Work, error) {
	return call[Work](ctx, c.Process, "Client.Run", load)
}

func (c *clientRole) Run(load Load, work *Work) error {
	var (
		callers sync.WaitGroup
		calls   atomic.Int64
		stop    atomic.Bool
		errs    = make([]error, load.Callers)
	)
	start, cpu := time.Now(), OwnCPU()
	defer time.AfterFunc(load.Length, func() { stop.Store(true) }).Stop()
	for caller := range load.Callers {
		callers.Go(func() {
			n, err := 0, error(nil)
			for ; err == nil && (n == 0 || !stop.Load()); n++ {
				err = c.callOnce(caller + n*load.Callers)
			}
			errs[caller] = err
			calls.Add(int64(n))
		})
	}
	callers.Wait()
	*work = Work{Calls: calls.Load(), Elapsed: time.Since(start), CPU: OwnCPU() - cpu}
	return cmp.Or(errs...)
}

func (c *clientRole) callOnce(n int) error {
	if c.rows == 0 {
		return c.client.Get(c.ctx, &workload.Items[n%len(workload.Items)], 0)
	}
	const rowsCompared = 10 // comparing all would take longer than the call
	step := max(c.rows/rowsCompared, 1)
	return c.client.List(c.ctx, workload.ListCheck{Rows: c.rows, First: n % step, Step: step})
}
