package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

const (
	retryPause   = time.Second
	leaveTimeout = 20 * time.Second
)

// agent keeps one node in the cluster.
//
// The client retries a write only if it certainly was not applied. Each
// write here states a whole value and does no harm twice, so the agent also
// repeats those whose outcome is unknown.
type agent struct {
	client *nomad.Client
	node   nomad.Node
	driver driver
	log    hclog.Logger
}

// run returns when ctx has ended and the node has left, or if servers refuse the node.
func (a *agent) run(ctx context.Context) error {
	var ttl time.Duration
	err := a.retryWrite(ctx, "register", func() (err error) {
		ttl, err = a.register(ctx)
		return err
	})
	if err != nil {
		return err
	}
	a.log.Info("registered", "node", a.node.ID)

	assignments := make(chan assignment, 1)
	var loops sync.WaitGroup
	loops.Go(func() { a.heartbeat(ctx, ttl) })
	loops.Go(func() { a.watch(ctx, assignments) })
	w := newWork(a)
	w.follow(ctx, assignments)
	w.stopAll()
	loops.Wait()

	return a.leave(context.WithoutCancel(ctx), w)
}

func (a *agent) register(ctx context.Context) (ttl time.Duration, err error) {
	// No token yet: the servers do not know the node's secret.
	reply, err := a.client.RegisterNode(ctx, nomad.NodeRegisterRequest{Node: a.node})
	if err != nil {
		return 0, err
	}
	return reply.HeartbeatTTL, nil
}

func (a *agent) setStatus(ctx context.Context, status string) (ttl time.Duration, err error) {
	reply, err := a.client.UpdateNodeStatus(ctx, nomad.NodeStatusRequest{Scope: a.scope(), NodeID: a.node.ID, Status: status})
	if err != nil {
		return 0, err
	}
	return reply.HeartbeatTTL, nil
}

func (a *agent) heartbeat(ctx context.Context, ttl time.Duration) {
	// A heartbeat is never abandoned, or it could be applied after the node has left.
	whole := context.WithoutCancel(ctx)
	for sleep(ctx, max(ttl/2, retryPause)) {
		var err error
		ttl, err = a.setStatus(whole, "ready")
		if err != nil && !isOutage(err) {
			// Servers forget a node that was down for long, or that a restore predates.
			a.log.Warn("heartbeat refused; registering again", "error", err)
			ttl, err = a.register(whole)
		}
		if err != nil {
			a.log.Warn("heartbeat failed", "error", err)
		}
	}
}

// leave marks the node down, so that its work is placed elsewhere at once and not
// when its heartbeat expires.
func (a *agent) leave(ctx context.Context, w *work) error {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	reportErr := a.retryWrite(ctx, "report", func() error { return w.report(ctx) })
	leaveErr := a.retryWrite(ctx, "leave", func() error {
		_, err := a.setStatus(ctx, "down")
		return err
	})
	if leaveErr == nil {
		a.log.Info("left")
	}
	return errors.Join(reportErr, leaveErr)
}

// retryWrite repeats write through outages, until ctx ends.
func (a *agent) retryWrite(ctx context.Context, what string, write func() error) error {
	for {
		err := write()
		if err == nil {
			return nil
		}
		if !isOutage(err) || !sleep(ctx, retryPause) {
			return fmt.Errorf("%s: %w", what, err)
		}
		a.log.Warn("trying again to "+what, "error", err)
	}
}

// scope is that of a registered node's calls.
func (a *agent) scope() nomad.Scope { return nomad.Scope{AuthToken: a.node.SecretID} }

// isOutage reports whether err is an outage, and not an answer.
func isOutage(err error) bool {
	return errors.Is(err, rpc.ErrUnavailable) || errors.Is(err, rpc.ErrNoLeader)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
