package consul

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for the state of the cluster. Consul cannot block on them, so they
// have no watch form. They need no token.
var (
	StatusLeader   = rpc.Read[StatusRequest, string]("Status.Leader")
	StatusPeers    = rpc.Read[StatusRequest, []string]("Status.Peers")
	DatacenterList = rpc.Read[StatusRequest, []string]("Catalog.ListDatacenters")
)

// Leader returns the RPC address of the datacenter's leader. It is empty when
// the server that was asked knows of none.
func (c *Client) Leader(ctx context.Context, req StatusRequest) (string, error) {
	return value(client.Call(ctx, c.rpc, StatusLeader, req))
}

// Peers returns the RPC addresses of the datacenter's servers, dead ones included.
func (c *Client) Peers(ctx context.Context, req StatusRequest) ([]string, error) {
	return value(client.Call(ctx, c.rpc, StatusPeers, req))
}

// Datacenters returns the names of all known datacenters, nearest first.
func (c *Client) Datacenters(ctx context.Context) ([]string, error) {
	return value(client.Call(ctx, c.rpc, DatacenterList, StatusRequest{}))
}

// StatusRequest asks about the cluster itself.
type StatusRequest struct {
	query.NoWait
	Scope
}

func value[T any](reply *T, err error) (T, error) {
	if err != nil {
		var zero T
		return zero, err
	}
	return *reply, nil
}
