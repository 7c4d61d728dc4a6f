package contender

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/hashicorp/nomad/api"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/watch"
)

// listJobs lists the jobs that start with prefix, after the index has passed after.
type listJobs func(ctx context.Context, prefix string, after uint64) (index uint64, jobs int, id func(int) string, err error)

// jobsClient reads a real Nomad server that has workload.SingleJob, and a workload.JobID for each row.
type jobsClient struct {
	list  listJobs
	watch func(context.Context, func(uint64, func() workload.Sum)) error
	index atomic.Uint64 // of the last read, which polls wait to pass
}

func connectOfficial(addrs []string, _ *tls.Config) (Client, error) {
	// Compression stays as nomad/api has it: always on.
	return officialOver(addrs[0], &http.Transport{DialContext: dialBriefly, MaxIdleConnsPerHost: idleLimit})
}

func connectNoGzip(addrs []string, _ *tls.Config) (Client, error) {
	return officialOver(addrs[0], noGzip{&http.Transport{DialContext: dialBriefly, MaxIdleConnsPerHost: idleLimit, DisableCompression: true}})
}

type noGzip struct{ http.RoundTripper }

func (t noGzip) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Del("Accept-Encoding")
	return t.RoundTripper.RoundTrip(r)
}

func officialOver(addr string, transport http.RoundTripper) (Client, error) {
	c, err := api.NewClient(&api.Config{Address: "http://" + addr, HttpClient: &http.Client{Transport: transport}})
	jobs := func(ctx context.Context, prefix string, after uint64) ([]*api.JobListStub, *api.QueryMeta, error) {
		return c.Jobs().List((&api.QueryOptions{Prefix: prefix, WaitIndex: after}).WithContext(ctx))
	}
	return &jobsClient{
		list: func(ctx context.Context, prefix string, after uint64) (uint64, int, func(int) string, error) {
			jobs, meta, err := jobs(ctx, prefix, after)
			if err != nil {
				return 0, 0, nil, err
			}
			return meta.LastIndex, len(jobs), func(i int) string { return jobs[i].ID }, nil
		},
		watch: func(ctx context.Context, seen func(uint64, func() workload.Sum)) error {
			for index := uint64(0); ; {
				jobs, meta, err := jobs(ctx, workload.JobPrefix, index)
				if err != nil {
					return err
				}
				index = meta.LastIndex
				seen(index, func() (sum workload.Sum) {
					for _, job := range jobs {
						sum = sum.Add([]string{job.ID, job.Status}, job.ModifyIndex, job.JobModifyIndex)
					}
					return sum
				})
			}
		},
	}, err
}

func connectNomad(addrs []string, _ *tls.Config) (Client, error) { return nomadWith(addrs) }

func connectNomadReusing(addrs []string, _ *tls.Config) (Client, error) {
	return nomadWith(addrs, reuseRows...)
}

func nomadWith(addrs []string, opts ...client.WatchOption) (Client, error) {
	c, err := nomad.New(nomad.Config{Client: client.Config{Servers: addrs}})
	return &jobsClient{
		list: func(ctx context.Context, prefix string, after uint64) (uint64, int, func(int) string, error) {
			reply, err := c.Jobs(ctx, nomad.ListRequest{Options: query.Options{MinQueryIndex: after}, Prefix: prefix})
			if err != nil {
				return 0, 0, nil, err
			}
			return reply.Index, len(reply.Jobs), func(i int) string { return reply.Jobs[i].ID }, nil
		},
		watch: func(ctx context.Context, seen func(uint64, func() workload.Sum)) error {
			return follow(ctx, watch.Share(ctx, c.WatchJobs, nomad.ListRequest{Prefix: workload.JobPrefix}, opts...), workload.SumOfJobs, seen)
		},
	}, err
}

func (c *jobsClient) Watch(ctx context.Context, seen func(uint64, func() workload.Sum)) error {
	return c.watch(ctx, seen)
}

func (c *jobsClient) Get(ctx context.Context, _ *workload.Item, after uint64) error {
	if after > 0 {
		after = c.index.Load()
	}
	index, jobs, id, err := c.list(ctx, workload.SingleJob, after)
	switch {
	case err != nil:
		return err
	case jobs != 1 || id(0) != workload.SingleJob || index <= after:
		return fmt.Errorf("wrong list: got %d jobs at index %d, want one past %d", jobs, index, after)
	case after == 0:
		c.index.Store(index)
	}
	return nil
}

func (c *jobsClient) List(ctx context.Context, check workload.ListCheck) error {
	_, jobs, id, err := c.list(ctx, workload.JobPrefix, 0)
	if err != nil {
		return err
	}
	return check.CheckJobs(jobs, id)
}
