package clustertest

import (
	"context"
	"fmt"
	"io"
	"time"
)

// linkTimeout is how long a silent connection between two servers lasts.
const linkTimeout = 30 * time.Second

type route struct{ from, to *node }

func (r route) open() bool { return r.from.connected() && r.to.connected() }

// link is the connection over which one server forwards calls to another.
type link struct {
	ctx         context.Context // ends when the link breaks
	cancel      context.CancelFunc
	silentSince time.Time
}

func (c *Cluster) breakLinks(n *node) {
	for r, l := range c.links {
		if r.from == n || r.to == n {
			l.cancel()
			delete(c.links, r)
		}
	}
}

func (c *Cluster) settleLinks(s *schedule) {
	for r, l := range c.links {
		if r.open() {
			l.silentSince = time.Time{}
			continue
		}
		if l.silentSince.IsZero() {
			l.silentSince = s.now
		}
		if s.reached(l.silentSince.Add(linkTimeout)) {
			l.cancel()
			delete(c.links, r)
		}
	}
}

// connect returns the link for r, or nil if either end is dead.
func (c *Cluster) connect(r route) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links[r] == nil && r.from.process != nil && r.to.process != nil {
		l := &link{}
		l.ctx, l.cancel = context.WithCancel(context.Background())
		c.links[r] = l
		c.settle()
	}
	return c.links[r]
}

// work is the part of a call that runs on the server that finally takes it.
type work func(ctx context.Context, n *node) error

// onLeader runs w on the server that n believes is the leader. While n knows of
// none the call is held, and then refused.
func (c *Cluster) onLeader(ctx context.Context, n *node, w work) error {
	hold, cancel := context.WithTimeout(ctx, c.product.hold)
	defer cancel()
	var leader *node
	err := c.await(hold, func() bool {
		leader = n.leader
		return leader != nil && !n.frozen
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return errNoLeader
	case leader == n:
		return w(ctx, n)
	}
	return c.forward(ctx, route{n, leader}, w)
}

func (c *Cluster) forward(ctx context.Context, r route, w work) error {
	l := c.connect(r)
	if l == nil {
		return fmt.Errorf("%sfailed to get conn: dial tcp %s: connect: connection refused", c.product.dialPrefix, r.to.addr)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	cross := func() bool {
		return c.await(ctx, func() bool { return r.open() || c.links[r] != l }) == nil && l.ctx.Err() == nil
	}

	var err error
	if cross() {
		err = c.onLeader(ctx, r.to, w)
	}
	if !cross() {
		err = io.EOF
	}
	if err != nil {
		return &forwardedError{c.product.forwardPrefix, err}
	}
	return nil
}

// forwardedError is an error that reached a server from another one.
type forwardedError struct {
	prefix string
	err    error
}

func (e *forwardedError) Error() string { return e.prefix + e.err.Error() }
func (e *forwardedError) Unwrap() error { return e.err }
