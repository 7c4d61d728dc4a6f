package clustertest

import (
	"context"
	"net"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/testhook"
	"github.com/punctual/punctual/rpc"
)

// hookedListener is the [testhook.Listener] of one process.
type hookedListener struct {
	net.Listener
	cluster *Cluster
	process *process
}

func (l hookedListener) KeepsLateWrites() bool {
	l.cluster.mu.Lock()
	defer l.cluster.mu.Unlock()
	return len(l.cluster.tableWrites) > 0
}

// AroundHandler records each call, and applies the faults that strike calls. Those fail letter for letter as a real server does.
func (l hookedListener) AroundHandler(ctx context.Context, call testhook.Call, handler func(context.Context) error) error {
	c, n := l.cluster, l.process.node
	done, err := c.receive(l.process, call)
	defer done()
	if err == nil {
		err = c.applyCallFaults(ctx, n, call.Method)
	}
	if err == nil && call.Stream && c.denies(n) {
		err = errDenied
	}
	if err != nil {
		return dialect.Verbatim(err)
	}
	if err := handler(context.WithValue(ctx, nodeKey{}, n)); err != nil || call.Kind != rpc.KindWrite && call.Kind != rpc.KindIdempotent {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tableWrites[call.Method] { // it took its failure as it committed
		return nil
	}
	if fail := c.takeCommitFailure(); fail != nil {
		return dialect.Verbatim(fail(n))
	}
	return nil
}

// receive records a call and decides whether it reaches its handler. Either
// way, done must be called when the call ends.
func (c *Cluster) receive(p *process, call testhook.Call) (done func(), err error) {
	n := p.node
	r := describe(n, call.Request)
	parked := 0
	if r.Wait > 0 {
		parked = 1
	}
	if c.cfg.Region != "" {
		err = c.product.checkRegion(call.Request, c.cfg.Region)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if n.process != p {
		return func() {}, p.ctx.Err()
	}
	c.record(call.Method, r)
	if f := c.failures[call.Method]; f.calls > 0 {
		c.failures[call.Method] = failure{f.calls - 1, f.err}
		err = f.err
	}
	n.parked += parked
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		n.parked -= parked
	}, err
}

// applyCallFaults holds or fails a call as HangCalls and FailCalls ask.
func (c *Cluster) applyCallFaults(ctx context.Context, n *node, method string) error {
	if strings.HasPrefix(method, "Status.") || method == c.product.regionsMethod {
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
