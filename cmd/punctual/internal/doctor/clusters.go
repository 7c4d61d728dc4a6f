package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/punctual/punctual/rpc"
)

// membership is what a server says of its cluster.
type membership struct {
	product *product // nil if the server was not asked
	peers   []string
	err     error // of the question for its peers
}

// askMembership records the server's peers and its own region.
func (c *checkup) askMembership(ctx context.Context, s server, p *product) {
	ctx, cancel := c.step(ctx)
	defer cancel()
	peers, err := s.peers(ctx)
	c.row.membership = membership{p, peers, err}
	if len(peers) > 0 {
		c.row.Region = s.region(ctx, peers)
	}
}

// sharesClusterWith needs only one common peer, as two servers' lists can differ while a server joins or leaves.
// It compares regions too, as separate networks can use the same private addresses.
func (r *Row) sharesClusterWith(other *Row) bool {
	return (r.Region == other.Region || r.Region == "" || other.Region == "") &&
		slices.ContainsFunc(r.membership.peers, func(peer string) bool { return slices.Contains(other.membership.peers, peer) })
}

// compareClusters fails the servers of p if they are of more than one cluster. It fails
// them all, since it cannot know which cluster was meant.
func compareClusters(all []*Row, p *product) {
	rows := slices.DeleteFunc(slices.Clone(all), func(r *Row) bool { return r.membership.product != p })
	if len(rows) < 2 {
		return
	}
	for _, row := range rows {
		if err := row.membership.err; err != nil && row.Problem == nil && !errors.Is(err, rpc.ErrUnknownMethod) {
			row.warn("asking for its peers failed (%s), so it may be of another cluster than the rest", causeOf(err))
		}
	}
	clusters := groupByCluster(slices.DeleteFunc(rows, func(r *Row) bool { return len(r.membership.peers) == 0 }))
	if len(clusters) < 2 {
		return
	}
	for i, members := range clusters {
		cause := fmt.Sprintf("the list has servers of %d %s clusters; this is cluster %d%s", len(clusters), p.spec.Name, i+1, describeCluster(members, p))
		for _, row := range members {
			if row.Cluster = i + 1; row.Problem != nil {
				row.warn("%s", cause)
				continue
			}
			row.Problem = &Problem{stepCluster, cause,
				fmt.Sprintf("list only the servers of one cluster, in one %s; give each other cluster a client or a proxy of its own", p.RegionTerm)}
		}
	}
}

// groupByCluster returns the clusters in the order of their first rows.
func groupByCluster(rows []*Row) (clusters [][]*Row) {
	for len(rows) > 0 {
		members := []*Row{rows[0]}
		rows = rows[1:]
		for i := 0; i < len(members); i++ { // members grows
			rows = slices.DeleteFunc(rows, func(r *Row) bool {
				same := r.sharesClusterWith(members[i])
				if same {
					members = append(members, r)
				}
				return same
			})
		}
		clusters = append(clusters, members)
	}
	return clusters
}

func describeCluster(members []*Row, p *product) (text string) {
	if i := slices.IndexFunc(members, func(r *Row) bool { return r.Region != "" }); i >= 0 {
		text = fmt.Sprintf(", in the %s %q", p.RegionTerm, members[i].Region)
	}
	if leader := members[0].Leader; leader != "" {
		text += ", led by " + leader
	}
	return text
}
