package nomad

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for Nomad's own service registry.
var (
	ServiceList   = rpc.Query[ServiceListRequest, ServiceListReply]("ServiceRegistration.List")
	ServiceGet    = rpc.Query[ServiceRequest, ServiceReply]("ServiceRegistration.GetService")
	ServiceUpsert = rpc.Write[ServiceUpsertRequest, WriteReply]("ServiceRegistration.Upsert")
	ServiceDelete = rpc.Write[ServiceDeleteRequest, WriteReply]("ServiceRegistration.DeleteByID")
)

// ServiceNames lists the names and tags of services. For their addresses, see
// [Client.Service] and [WatchServices].
func (c *Client) ServiceNames(ctx context.Context, req ServiceListRequest) (*ServiceListReply, error) {
	reply, err := Call(ctx, c, sortedServiceList, req)
	return reply.exported(), err
}

// WatchServiceNames follows [Client.ServiceNames].
func (c *Client) WatchServiceNames(ctx context.Context, req ServiceListRequest, opts ...client.WatchOption) Updates[ServiceListReply] {
	return func(yield func(client.Update[ServiceListReply], error) bool) {
		for update, err := range Watch(ctx, c, sortedServiceList, req, opts...) {
			if !yield(client.Update[ServiceListReply]{Reply: update.Reply.exported(), Reset: update.Reset}, err) {
				return
			}
		}
	}
}

// Service lists the instances of one service.
func (c *Client) Service(ctx context.Context, req ServiceRequest) (*ServiceReply, error) {
	return Call(ctx, c, ServiceGet, req)
}

// WatchService follows [Client.Service].
func (c *Client) WatchService(ctx context.Context, req ServiceRequest, opts ...client.WatchOption) Updates[ServiceReply] {
	return Watch(ctx, c, ServiceGet, req, opts...)
}

// UpsertServices adds or replaces instances. Only a node may: the AuthToken must
// be its SecretID, even in a cluster without ACLs.
func (c *Client) UpsertServices(ctx context.Context, req ServiceUpsertRequest) (*WriteReply, error) {
	return Call(ctx, c, ServiceUpsert, req)
}

// DeleteService removes one instance.
func (c *Client) DeleteService(ctx context.Context, req ServiceDeleteRequest) (*WriteReply, error) {
	return Call(ctx, c, ServiceDelete, req)
}

// ServiceListRequest asks for the names of services. Nomad neither filters nor
// pages this list.
type ServiceListRequest struct {
	query.Options
	Scope
}

// ServiceListReply has the names of services. The methods of [Client] sort its lists; a server does not.
type ServiceListReply struct {
	query.Meta
	Namespaces []NamespaceServices `codec:"Services"`
}

// NamespaceServices is the services of one namespace.
type NamespaceServices struct {
	Namespace string
	Services  []ServiceStub
}

// ServiceStub is a service with the tags of all its instances.
type ServiceStub struct {
	ServiceName string
	Tags        []string
}

// ServiceRequest asks for the instances of one service in one namespace.
// Filter, PerPage and NextToken are as in [ListRequest], and [Pages] takes it too.
type ServiceRequest struct {
	query.Options
	Scope
	ServiceName string
	Filter      string
	PerPage     int32
	NextToken   string
}

// ServiceReply is a page of instances. It is empty if there is no such service.
type ServiceReply struct {
	ListMeta
	Instances []ServiceInstance `codec:"Services"`
}

// ServiceUpsertRequest adds or replaces instances. Each names its own namespace.
type ServiceUpsertRequest struct {
	query.NoWait
	Scope
	Instances []ServiceInstance `codec:"Services"`
}

// ServiceDeleteRequest removes one instance.
type ServiceDeleteRequest struct {
	query.NoWait
	Scope
	ID string
}

// ServiceInstance is one address at which a service runs.
type ServiceInstance struct {
	ID          string
	ServiceName string
	Namespace   string
	Tags        []string
	Address     string
	Port        int
	Datacenter  string
	NodeID      string
	JobID       string
	AllocID     string
	CreateIndex uint64
	ModifyIndex uint64
}
