package stress

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

const (
	probeEvery   = 50 * time.Millisecond
	probeTimeout = 500 * time.Millisecond
)

// probeLeader times the periods in which no running server says that it leads.
// It asks with a plain HTTP client, so a bug in the client cannot affect the result.
func (r *run) probeLeader(ctx context.Context, n nomadCluster) {
	c := n.Cluster
	var lastSeen time.Duration
	for {
		leader := awaitLeader(ctx, c)
		if lastSeen > 0 {
			gap := span{lastSeen, r.now()}
			r.record(func(h *history) { h.leaderless = append(h.leaderless, gap) })
			if leader != nil {
				r.log.Info("elected", "server", n.addrOf(leader), "after", (gap.to - gap.from).Round(time.Millisecond))
			}
		}
		if leader == nil {
			return
		}
		for lastSeen = r.now(); stillLeads(ctx, c, leader); {
			lastSeen = r.now()
			if !sleep(ctx, probeEvery) {
				return
			}
		}
	}
}

// awaitLeader returns nil if ctx ends first.
func awaitLeader(ctx context.Context, c *localcluster.Cluster) *localcluster.Server {
	for {
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		leader, err := c.LeaderNow(probeCtx)
		cancel()
		if err == nil || !sleep(ctx, probeEvery) {
			return leader
		}
	}
}

// stillLeads counts a running leader as the leader even if it is slow to answer. Otherwise a
// busy machine would excuse late polls.
func stillLeads(ctx context.Context, c *localcluster.Cluster, leader *localcluster.Server) bool {
	if !leader.Up() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	seen, err := c.LeaderSeenBy(ctx, leader)
	return leader.Up() && (err != nil || seen == leader)
}
