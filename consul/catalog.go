package consul

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for the catalog. Its lists leave out what the token may not read,
// with no error.
var (
	NodeList    = rpc.Query[NodeListRequest, NodeListReply]("Catalog.ListNodes")
	ServiceList = rpc.Query[ServiceListRequest, ServiceListReply]("Catalog.ListServices")
	ServiceGet  = rpc.Query[ServiceRequest, ServiceReply]("Catalog.ServiceNodes")
)

// Nodes lists nodes.
func (c *Client) Nodes(ctx context.Context, req NodeListRequest) (*NodeListReply, error) {
	return client.Call(ctx, c.rpc, NodeList, req)
}

// WatchNodes follows [Client.Nodes].
func (c *Client) WatchNodes(ctx context.Context, req NodeListRequest, opts ...client.WatchOption) Updates[NodeListReply] {
	return client.Watch(ctx, c.rpc, NodeList, req, opts...)
}

// ServiceNames lists the names and tags of services.
func (c *Client) ServiceNames(ctx context.Context, req ServiceListRequest) (*ServiceListReply, error) {
	reply, err := client.Call(ctx, c.rpc, sortedServiceList, req)
	return reply.exported(), err
}

// WatchServiceNames follows [Client.ServiceNames].
func (c *Client) WatchServiceNames(ctx context.Context, req ServiceListRequest, opts ...client.WatchOption) Updates[ServiceListReply] {
	return converted(client.Watch(ctx, c.rpc, sortedServiceList, req, opts...), (*sortedServiceReply).exported)
}

// Service lists the instances of one service, healthy or not. To tell which are,
// use [Client.Health].
func (c *Client) Service(ctx context.Context, req ServiceRequest) (*ServiceReply, error) {
	reply, err := serviceLookup.call(ctx, c, req)
	if err != nil {
		return nil, err
	}
	return reply.withPorts(), nil
}

// WatchService follows [Client.Service].
func (c *Client) WatchService(ctx context.Context, req ServiceRequest, opts ...client.WatchOption) Updates[ServiceReply] {
	return converted(serviceLookup.watch(ctx, c, req, opts), (*ServiceReply).withPorts)
}

// NodeListRequest asks for nodes. The zero value asks for all of them, at once.
type NodeListRequest struct {
	query.Options
	Scope
	// NodeMeta keeps the nodes that have all of these pairs.
	NodeMeta map[string]string `codec:"NodeMetaFilters"`
	// Filter is an expression in Consul's filter language, such as `Meta.rack == "a"`.
	Filter string
}

// NodeListReply has nodes, sorted by name.
type NodeListReply struct {
	query.Meta
	Nodes []Node
	// ResultsFilteredByACLs is as in [KeyListReply].
	ResultsFilteredByACLs bool
}

// ServiceListRequest asks for the names of services. NodeMeta is as in [NodeListRequest].
type ServiceListRequest struct {
	query.Options
	Scope
	NodeMeta map[string]string `codec:"NodeMetaFilters"`
}

// ServiceListReply has the names of services.
type ServiceListReply struct {
	query.Meta
	// Services gives, for each name, the tags of all its instances. The methods of [Client] sort them; a server does not.
	Services map[string][]string
	// ResultsFilteredByACLs is as in [KeyListReply].
	ResultsFilteredByACLs bool
}

// ServiceRequest asks for the instances of one service.
// NodeMeta and Filter are as in [NodeListRequest].
type ServiceRequest struct {
	query.Options
	Scope
	ServiceName string
	// Tags keeps the instances that have all of them.
	Tags []string `codec:"ServiceTags"`
	// TagFilter must be true for Consul to apply Tags. The client sets it as it sends the request.
	TagFilter bool
	NodeMeta  map[string]string `codec:"NodeMetaFilters"`
	Filter    string
}

// SetIdentity implements [query.Identified]. It sets TagFilter too, since it runs whichever method sends the request.
func (r *ServiceRequest) SetIdentity(id query.Identity) {
	r.Scope.SetIdentity(id)
	r.TagFilter = len(r.Tags) > 0
}

// ServiceReply has a service's instances. It is empty if there is no such service.
type ServiceReply struct {
	query.Meta
	Instances []ServiceInstance `codec:"ServiceNodes"`
	// ResultsFilteredByACLs is as in [KeyListReply].
	ResultsFilteredByACLs bool
}

// ServiceInstance is one instance of a service, as the catalog lists it.
type ServiceInstance struct {
	Node           string
	Address        string // the node's
	Datacenter     string
	NodeMeta       map[string]string
	ServiceID      string
	ServiceName    string
	ServiceAddress string // empty if it is the node's
	ServicePort    int    // if it has several, the methods of [Client] give the default one
	ServiceTags    []string
	ServiceMeta    map[string]string
	CreateIndex    uint64
	ModifyIndex    uint64
	ServicePorts   []Port // empty unless it has named ports
}

// Node is a machine in the catalog.
type Node struct {
	ID              string
	Node            string // its name
	Address         string
	Datacenter      string
	TaggedAddresses map[string]string
	Meta            map[string]string
	CreateIndex     uint64
	ModifyIndex     uint64
}
