package clustertest

import (
	"context"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type nodeKey struct{}

// ServerOf returns the address of the server that called a handler with ctx, or
// "" for any other context.
func ServerOf(ctx context.Context) string {
	if n, ok := ctx.Value(nodeKey{}).(*node); ok {
		return n.addr
	}
	return ""
}

// Handle mounts h on every server, present and future. It runs on the server
// that receives the call, with or without a leader, and nothing is forwarded.
// Like every function that mounts a handler, Handle panics if the method already has one.
func Handle[Req, Reply any](c *Cluster, m rpc.Method[Req, Reply], h func(context.Context, *Req) (*Reply, error)) {
	handle(c, m, func(ctx context.Context, _ *process, req *Req) (*Reply, error) { return h(ctx, req) })
}

// HandleStream mounts h on every server, present and future. It runs on the
// server that receives the call. [Table.Follow] gives it changes to send.
func HandleStream[Req, Frame any](c *Cluster, m rpc.StreamMethod[Req, Frame], h func(ctx context.Context, req *Req, send func(*Frame) error) error) {
	c.install(func(p *process) {
		server.HandleStream(p.server, m, func(ctx context.Context, req *Req, send func(*Frame) error) error {
			ctx, done, err := c.receive(ctx, p, m, req)
			defer done()
			if err == nil {
				err = c.applyCallFaults(ctx, p.node, m)
			}
			if err != nil {
				return dialect.Verbatim(err)
			}
			if c.denies(p.node) {
				return errDenied
			}
			return h(ctx, req, send)
		})
	})
}

// handleAsProduct is for handlers that fail as a real server does: a text that starts with a
// refusal is one. Those of [Handle] may have committed something, so package server's rule holds for them.
func handleAsProduct[Req, Reply any](c *Cluster, m rpc.Method[Req, Reply], h func(context.Context, *process, *Req) (*Reply, error)) {
	handle(c, m, func(ctx context.Context, p *process, req *Req) (*Reply, error) {
		reply, err := h(ctx, p, req)
		return reply, dialect.Verbatim(err)
	})
}

func handle[Req, Reply any](c *Cluster, m rpc.Method[Req, Reply], h func(context.Context, *process, *Req) (*Reply, error)) {
	c.install(func(p *process) {
		server.Handle(p.server, m, func(ctx context.Context, req *Req) (*Reply, error) {
			ctx, done, err := c.receive(ctx, p, m, req)
			defer done()
			if err == nil {
				err = c.applyCallFaults(ctx, p.node, m)
			}
			if err != nil {
				return nil, dialect.Verbatim(err)
			}
			return h(ctx, p, req)
		})
	})
}

// receive records a call and decides whether it reaches its handler. Either
// way, done must be called when the call ends.
func (c *Cluster) receive(ctx context.Context, p *process, m Method, req any) (_ context.Context, done func(), err error) {
	n := p.node
	r := describe(n, req)
	parked := 0
	if r.Wait > 0 {
		parked = 1
	}
	if c.cfg.Region != "" {
		err = c.product.checkRegion(req, c.cfg.Region)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if n.process != p {
		return ctx, func() {}, p.ctx.Err()
	}
	c.record(m, r)
	if f := c.failures[m.Name()]; f.calls > 0 {
		c.failures[m.Name()] = failure{f.calls - 1, f.err}
		err = f.err
	}
	n.parked += parked
	return context.WithValue(ctx, nodeKey{}, n), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		n.parked -= parked
	}, err
}

// applyCallFaults holds or fails a call as HangCalls and FailCalls ask.
func (c *Cluster) applyCallFaults(ctx context.Context, n *node, m Method) error {
	if strings.HasPrefix(m.Name(), "Status.") || m.Name() == c.product.regionsMethod {
		return nil
	}
	c.mu.Lock()
	hangs, failure := n.hangs, n.failure
	c.mu.Unlock()
	if !hangs {
		return failure
	}
	return c.await(ctx, func() bool { return !n.hangs })
}

func (c *Cluster) denies(n *node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return n.denies
}
