package nomad

import (
	"context"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for the state of the cluster. Nomad cannot block on them, so they
// have no watch form. They need no token.
var (
	StatusLeader = rpc.Read[StatusRequest, string]("Status.Leader")
	StatusPeers  = rpc.Read[StatusRequest, []string]("Status.Peers")
	RegionList   = rpc.Read[StatusRequest, []string]("Region.List")
)

// Leader returns the RPC address of the region's leader. With AllowStale it is
// empty when the server that was asked knows of none.
func (c *Client) Leader(ctx context.Context, req StatusRequest) (string, error) {
	return value(Call(ctx, c, StatusLeader, req))
}

// Peers returns the RPC addresses of the region's servers, dead ones included.
func (c *Client) Peers(ctx context.Context, req StatusRequest) ([]string, error) {
	return value(Call(ctx, c, StatusPeers, req))
}

// Regions returns the names of all known regions, in alphabetical order.
func (c *Client) Regions(ctx context.Context) ([]string, error) {
	return value(Call(ctx, c, RegionList, StatusRequest{}))
}

// StatusRequest asks about the cluster itself.
type StatusRequest struct {
	query.NoWait
	Scope
	AllowStale bool // any server may answer, even without a leader
}

func value[T any](reply *T, err error) (T, error) {
	if err != nil {
		var zero T
		return zero, err
	}
	return *reply, nil
}
