package clustertest

import (
	"cmp"
	"context"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type statusRequest struct{ query.Options }

// mountStatus adds the methods that every real server has.
func (c *Cluster) mountStatus() {
	handleStatus(c, "Status.Leader", func(n *node) string {
		c.mu.Lock()
		defer c.mu.Unlock()
		if n.leader == nil {
			return ""
		}
		return n.leader.addr
	})
	handleStatus(c, "Status.Peers", func(*node) []string { return c.Addrs() })

	Handle(c, rpc.Read[statusRequest, struct{}]("Status.Ping"), func(context.Context, *statusRequest) (*struct{}, error) {
		return &struct{}{}, nil
	})
	Handle(c, rpc.Read[statusRequest, []string](c.product.regionsMethod), func(context.Context, *statusRequest) (*[]string, error) {
		return &[]string{cmp.Or(c.cfg.Region, c.product.region)}, nil
	})
}

func handleStatus[Reply any](c *Cluster, name string, answer func(*node) Reply) {
	handleAsProduct(c, rpc.Read[statusRequest, Reply](name), func(ctx context.Context, p *process, req *statusRequest) (*Reply, error) {
		if req.AllowStale || !c.product.forwardsStatus {
			return new(answer(p.node)), nil
		}
		var reply Reply
		err := c.onLeader(ctx, p.node, func(_ context.Context, leader *node) error {
			reply = answer(leader)
			return nil
		})
		return &reply, err
	})
}
