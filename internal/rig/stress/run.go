package stress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/punctual/punctual/client"
)

const progressEvery = 5 * time.Second

// A run is the pollers, the writer and the faults at work on one cluster.
type run struct {
	settings
	cluster cluster
	log     hclog.Logger
	start   time.Time

	mu       sync.Mutex
	history  history
	serverOf map[int]string // where each of the pollers' clients was last seen
}

// runOnce starts a cluster, loads it until the time is up or ctx ends, and stops it.
func runOnce(ctx context.Context, s settings, log hclog.Logger) (*history, error) {
	r := &run{settings: s, log: log, serverOf: map[int]string{}}
	if s.verbose {
		log.SetLevel(hclog.Debug)
	}
	var err error
	if s.nomad != "" {
		log.Info("starting Nomad", "servers", s.servers)
		r.cluster, err = startNomadCluster(ctx, s)
	} else {
		r.cluster, err = startOwnCluster(ctx, s)
	}
	if err != nil && ctx.Err() != nil {
		return nil, errors.New("interrupted before the servers were ready")
	}
	if err != nil {
		return nil, err
	}
	defer r.cluster.close()

	// The last client is the writer's.
	clients := make([]caller, s.clients+1)
	for i := range clients {
		var hooks client.Hooks
		if i < s.clients {
			hooks = r.pollerHooks(i)
		}
		if clients[i], err = r.newCaller(fmt.Sprint("client-", i), r.serversOf(i), hooks); err != nil {
			return nil, err
		}
		defer clients[i].close()
	}
	plain, err := r.newPlainClients()
	if err != nil {
		return nil, err
	}

	log.Info("running", "duration", s.duration, "pollers", s.pollers, "clients", s.clients,
		"seed", s.seed, "servers", strings.Join(r.cluster.addrs(), ","))
	r.load(ctx, clients[:s.clients], clients[s.clients], plain)
	return &r.history, nil
}

// serversOf begins each client's list at another server, since httpapi prefers the first.
func (r *run) serversOf(id int) []string {
	addrs := r.cluster.addrs()
	first := id % len(addrs)
	return slices.Concat(addrs[first:], addrs[:first])
}

func (r *run) load(ctx context.Context, pollers []caller, writer caller, plain []ListJobs) {
	// Not a context deadline: the client would cap the last polls' waits at it.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r.start = time.Now()
	defer time.AfterFunc(r.duration, stop).Stop()

	seeds := rand.New(rand.NewPCG(r.seed, 0))
	newRand := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64())) }
	faultRand, writeRand := newRand(), newRand()

	var (
		wg      sync.WaitGroup
		aborted error
	)
	wg.Go(func() {
		if err := r.injectFaults(ctx, faultRand); ctx.Err() == nil {
			aborted = err
			stop()
		}
	})
	wg.Go(func() { r.writeSparsely(ctx, writer, writeRand) })
	if n, ok := r.cluster.(nomadCluster); ok {
		wg.Go(func() { r.probeLeader(ctx, n) })
	}
	if r.meetsLimit() {
		wg.Go(func() { r.askAsNeighbour(ctx) })
	}
	if r.judgesUsage(r.duration) {
		wg.Go(func() { r.sampleUsage(ctx) })
	}
	for i := range r.pollers {
		// Neighbours share a key but not a client, so each change is checked through several servers.
		c, key, rng := pollers[i%len(pollers)], i*r.keys()/r.pollers, newRand()
		if r.plain {
			wg.Go(func() { r.pollPlainly(ctx, plain[i%len(plain)], key, rng) })
		} else {
			wg.Go(func() { r.pollRepeatedly(ctx, c, key, rng) })
		}
	}

	r.showProgress(ctx)
	length := r.now()
	wg.Wait()
	r.history.length, r.history.aborted = length, aborted
}

func (r *run) showProgress(ctx context.Context) {
	var polls, changed, interrupted, failed int
	var latest time.Duration
	for sleep(ctx, min(progressEvery, r.duration/3)) {
		r.record(func(h *history) {
			for _, p := range h.polls[polls:] {
				changed += count(p.changed())
				interrupted += count(p.interrupted)
				failed += count(p.err != nil)
				latest = max(latest, p.to-p.deadline())
			}
			polls = len(h.polls)
		})
		r.log.Info("progress", "elapsed", r.now().Round(time.Second), "polls", polls, "changed", changed,
			"interrupted", interrupted, "errors", failed, "late_max", latest.Round(time.Millisecond))
	}
}

func (r *run) now() time.Duration { return time.Since(r.start) }

// record runs f with the history locked.
func (r *run) record(f func(*history)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.history)
}

// sleep reports whether it slept for all of d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
