package clustertest

import (
	"cmp"
	"context"
	"time"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// HandleQuery mounts a read of t on every server, for a method declared with
// [rpc.Query] or [rpc.Read]. A stale read is answered by the server that
// receives it and any other by the leader.
//
// The cluster does the blocking: it calls read with the table's value at once,
// and again after each write, until the reply's index passes the request's or
// the wait is over. It fills in the reply's [query.Meta]. The index is that of
// the table's last write, unless read sets one.
func HandleQuery[S, Req, Reply any](t *Table[S], m rpc.Method[Req, Reply], read func(value S, req *Req) (*Reply, error)) {
	c := t.cluster
	handleAsProduct(c, m, func(ctx context.Context, p *process, req *Req) (*Reply, error) {
		opts := optionsOf(req)
		if opts.AllowStale && c.denies(p.node) {
			return nil, errDenied
		}
		if c.cfg.KeepAbandoned {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
			defer cancel()
			defer context.AfterFunc(p.ctx, cancel)()
		}
		var reply *Reply
		block := func(ctx context.Context, n *node) error {
			return c.block(ctx, n, opts, func(view *state, meta query.Meta) (uint64, error) {
				value, index := t.in(view)
				var err error
				if reply, err = read(value, req); err != nil {
					return 0, err
				}
				if r, ok := any(reply).(query.Reply); ok && reply != nil {
					index = cmp.Or(r.QueryMeta().Index, index)
					meta.Index = index
					*r.QueryMeta() = meta
				}
				return index, nil
			})
		}
		if opts.AllowStale {
			err := block(ctx, p.node)
			return reply, err
		}
		err := c.onLeader(ctx, p.node, block)
		return reply, err
	})
}

// block runs read on n's state until the index that it returns passes the one
// in opts, or the wait is over.
func (c *Cluster) block(ctx context.Context, n *node, opts query.Options, read func(*state, query.Meta) (uint64, error)) error {
	c.mu.Lock()
	restores := c.restores
	c.mu.Unlock()

	type progress struct{ query.Meta }
	ran := false
	_, err := server.Block(ctx, opts, &n.wake, func() (*progress, error) {
		c.mu.Lock()
		view, abandoned := n.view(opts.AllowStale), restores != c.restores
		meta := query.Meta{KnownLeader: n.leader != nil}
		if !n.lostAt.IsZero() {
			meta.LastContact = time.Since(n.lostAt)
		}
		c.mu.Unlock()
		if ran && abandoned {
			// Claim progress, so that the previous reply goes out as it is.
			return &progress{query.Meta{Index: opts.MinQueryIndex + 1}}, nil
		}
		ran = true
		index, err := read(view, meta)
		return &progress{query.Meta{Index: max(index, 1)}}, err
	})
	return err
}
