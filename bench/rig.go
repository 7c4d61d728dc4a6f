package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
)

// rig is a contender's client and its servers, each in a process of its own.
type rig struct {
	client  *worker.Client
	servers []*worker.Server
}

type rigConfig struct {
	contender, trial string
	standby          bool // a second server
	listRows         int
	metered          bool
	fanout           bool // see worker.ClientConfig; always under TLS
}

func startRig(ctx context.Context, s *settings, config rigConfig) (_ *rig, err error) {
	r, names := new(rig), []string{"server"}
	defer func() {
		if err != nil {
			r.kill()
		}
	}()
	if config.standby {
		names = []string{"server1", "server2"}
	}
	var certificate contender.Certificate
	if s.tls || config.fanout {
		if certificate, err = contender.NewCertificate(); err != nil {
			return nil, err
		}
	}
	var program string
	if config.contender == contender.Release {
		program = s.releaseProgram
	}
	var addrs []string
	for _, name := range names {
		server, err := worker.StartServer(ctx, worker.ServerConfig{
			Contender: config.contender, Rows: config.listRows, Metered: config.metered, Certificate: certificate,
			Program: program, Profile: s.profile(config.contender, config.trial, name),
		})
		if err != nil {
			return nil, err
		}
		r.servers, addrs = append(r.servers, server), append(addrs, server.Addr)
	}
	r.client, err = worker.StartClient(ctx, worker.ClientConfig{
		Contender: config.contender, Servers: addrs, Rows: config.listRows, Certificate: certificate, Fanout: config.fanout,
		Program: program, Profile: s.profile(config.contender, config.trial, "client"),
	})
	return r, err
}

// processes has the client first, so that it never sees its server die unless that is the point.
func (r *rig) processes() (all []*worker.Process) {
	if r.client != nil {
		all = append(all, r.client.Process)
	}
	for _, server := range r.servers {
		all = append(all, server.Process)
	}
	return all
}

func (r *rig) kill() {
	for _, p := range r.processes() {
		p.Kill()
	}
}

func (r *rig) save(ctx context.Context, profile func(*worker.Process, context.Context) error) (err error) {
	for _, p := range r.processes() {
		err = errors.Join(err, profile(p, ctx))
	}
	return err
}

// park returns when a server counts n polls in its handler, and puts that server first.
func (r *rig) park(ctx context.Context, n int) error {
	return r.parkBy(ctx, n, 2000) // more dials at once would overflow a listener's backlog
}

func (r *rig) parkBy(ctx context.Context, n, batch int) error {
	for started := 0; started < n; {
		more := min(batch, n-started)
		if err := r.client.Poll(ctx, more); err != nil {
			return err
		}
		started += more
		_, returned, err := r.settle(ctx, started)
		if err != nil {
			return err
		}
		if returned.Polls > 0 {
			return fmt.Errorf("%d polls returned before any write: %s", returned.Polls, returned.FirstError)
		}
	}
	return nil
}

// settle waits until each of n polls is parked at one server, which it puts first, or has returned.
func (r *rig) settle(ctx context.Context, n int) (parked worker.Parked, returned worker.Returned, err error) {
	const patience = time.Minute
	for end := time.Now().Add(patience); time.Now().Before(end); {
		if err = sleep(ctx, 20*time.Millisecond); err != nil {
			return parked, returned, err
		}
		if returned, err = r.client.Returned(ctx); err != nil {
			return parked, returned, err
		}
		for i, server := range r.servers {
			if parked, err = server.Parked(ctx); err != nil || parked.Polls+returned.Polls >= n {
				r.servers[0], r.servers[i] = server, r.servers[0]
				return parked, returned, err
			}
		}
	}
	return parked, returned, fmt.Errorf("only %d of %d polls were parked after %v", parked.Polls, n, patience)
}

// write wakes the polls, and returns the time until the last had returned.
func (r *rig) write(ctx context.Context) (time.Duration, worker.Returned, error) {
	written, err := r.servers[0].Write(ctx)
	if err != nil {
		return 0, worker.Returned{}, err
	}
	returned, err := r.client.Join(ctx)
	return returned.Last.Sub(written), returned, err
}

// wake is write, for a measurement that no poll may fail.
func (r *rig) wake(ctx context.Context) (time.Duration, error) {
	took, returned, err := r.write(ctx)
	return took, cmp.Or(err, returned.Err())
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
