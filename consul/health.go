package consul

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// HealthGet is the method for the health of a service. It leaves out instances
// whose service or node the token may not read, with no error.
var HealthGet = rpc.Query[ServiceRequest, HealthReply]("Health.ServiceNodes")

// Health lists the instances of one service with their checks, failing ones included.
func (c *Client) Health(ctx context.Context, req ServiceRequest) (*HealthReply, error) {
	reply, err := healthLookup.call(ctx, c, req)
	if err != nil {
		return nil, err
	}
	return reply.withPorts(), nil
}

// WatchHealth follows [Client.Health].
func (c *Client) WatchHealth(ctx context.Context, req ServiceRequest, opts ...client.WatchOption) Updates[HealthReply] {
	return converted(healthLookup.watch(ctx, c, req, opts), (*HealthReply).withPorts)
}

// HealthReply has a service's instances. It is empty if there is no such service.
type HealthReply struct {
	query.Meta
	Instances []InstanceHealth `codec:"Nodes"`
	// ResultsFilteredByACLs is as in [KeyListReply].
	ResultsFilteredByACLs bool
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
// Of several ports it takes the default one.
func (h InstanceHealth) HostPort() string {
	// Consul stores an address as it was registered, even an IPv6 one in brackets.
	host := cmp.Or(strings.Trim(h.Service.Address, "[] "), strings.Trim(h.Node.Address, "[] "))
	return net.JoinHostPort(host, strconv.Itoa(portOf(h.Service.Port, h.Service.Ports)))
}

// Service is a service as one node runs it.
type Service struct {
	ID          string
	Service     string // its name
	Address     string // empty if it is the node's
	Port        int    // if it has several, the methods of [Client] give the default one
	Tags        []string
	Meta        map[string]string
	CreateIndex uint64
	ModifyIndex uint64
	Ports       []Port // empty unless it has named ports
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
