package clustertest

import (
	"context"

	"github.com/punctual/punctual/rpc"
)

// HandleWrite mounts a write to t on every server. The call goes to the leader,
// which runs apply with the table's value and the index of this write. The
// value that apply returns is committed, unless it also returns an error.
//
// Writes run one at a time, so apply must not write to a table, restore or
// rebuild. As on a real server, a write goes on when its client has gone. And as on
// Nomad and Consul, no write expires in a cluster that has such a handler.
func HandleWrite[S, Req, Reply any](t *Table[S], m rpc.Method[Req, Reply], apply func(old S, index uint64, req *Req) (S, *Reply, error)) {
	c := t.cluster
	c.mu.Lock()
	c.tableWrites[m.Name()] = true
	c.mu.Unlock()
	handleAsProduct(c, m, func(_ context.Context, p *process, req *Req) (*Reply, error) {
		var reply *Reply
		var fail func(receiver *node) error
		err := c.onLeader(p.ctx, p.node, func(ctx context.Context, leader *node) error {
			if err := c.awaitQuorum(ctx, leader); err != nil {
				return err
			}
			defer c.lockWrites()()
			if p.ctx.Err() != nil {
				return p.ctx.Err() // the cluster may have been rebuilt meanwhile
			}
			_, err := t.commit(func(old S, index uint64) (value S, err error) {
				value, reply, err = apply(old, index, req)
				return value, err
			})
			if err == nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				fail = c.takeCommitFailure()
			}
			return err
		})
		if fail != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			return nil, fail(p.node)
		}
		return reply, err
	})
}

// awaitQuorum waits until n, which believes that it leads, can commit or
// has stepped down.
func (c *Cluster) awaitQuorum(ctx context.Context, n *node) error {
	leads := false
	err := c.await(ctx, func() bool {
		leads = c.leads(n)
		return leads || n.leader != n
	})
	if err == nil && !leads {
		return errLeadershipLost
	}
	return err
}

// takeCommitFailure returns the next failure that a write is due, if any. The caller holds c.mu.
func (c *Cluster) takeCommitFailure() func(receiver *node) error {
	if len(c.afterCommit) == 0 {
		return nil
	}
	fail := c.afterCommit[0]
	c.afterCommit = c.afterCommit[1:]
	return fail
}
