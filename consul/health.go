package consul

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// HealthGet is the method for the health of a service. It leaves out instances
// whose service or node the token may not read, with no error.
var HealthGet = rpc.Query[ServiceRequest, HealthReply]("Health.ServiceNodes")

// Health lists the instances of one service with their checks, failing ones included.
func (c *Client) Health(ctx context.Context, req ServiceRequest) (*HealthReply, error) {
	return client.Call(ctx, c.rpc, HealthGet, req.withTagFilter())
}

// WatchHealth follows [Client.Health].
func (c *Client) WatchHealth(ctx context.Context, req ServiceRequest, opts ...client.WatchOption) Updates[HealthReply] {
	return client.Watch(ctx, c.rpc, HealthGet, req.withTagFilter(), opts...)
}

// HealthReply has a service's instances. It is empty if there is no such service.
type HealthReply struct {
	query.Meta
	Instances []InstanceHealth `codec:"Nodes"`
}

// InstanceHealth is one instance of a service, with its own checks and its node's.
type InstanceHealth struct {
	Node    Node
	Service Service
	Checks  []Check
}

// Passing reports whether every check passes. A warning does not.
func (h InstanceHealth) Passing() bool {
	return !slices.ContainsFunc(h.Checks, func(check Check) bool { return check.Status != "passing" })
}

// HostPort returns the address to dial: the service's own, or else its node's.
func (h InstanceHealth) HostPort() string {
	return net.JoinHostPort(cmp.Or(h.Service.Address, h.Node.Address), strconv.Itoa(h.Service.Port))
}

// Service is a service as one node runs it.
type Service struct {
	ID          string
	Service     string // its name
	Address     string // empty if it is the node's
	Port        int
	Tags        []string
	Meta        map[string]string
	CreateIndex uint64
	ModifyIndex uint64
}

// Check is the latest result of a health check.
type Check struct {
	CheckID     string
	Name        string
	Status      string // passing, warning or critical
	Output      string
	ServiceID   string // empty for a check of the node
	CreateIndex uint64
	ModifyIndex uint64
}
