package nomad

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods that a node's agent calls. Once the node is registered, the
// AuthToken for them is its SecretID.
var (
	NodeRegister          = rpc.Write[NodeRegisterRequest, NodeUpdateReply]("Node.Register")
	NodeUpdateStatus      = rpc.Write[NodeStatusRequest, NodeUpdateReply]("Node.UpdateStatus")
	NodeUpdateAllocations = rpc.Write[AllocationUpdateRequest, WriteReply]("Node.UpdateAlloc")
	NodeClientAllocations = rpc.Query[ClientAllocationsRequest, ClientAllocationsReply]("Node.GetClientAllocs")
	AllocationGetBatch    = rpc.Query[AllocationBatchRequest, AllocationBatchReply]("Alloc.GetAllocs")
)

// RegisterNode adds a node to the cluster, or replaces its description.
// It does not send the client's ACL token, which Nomad denies here since 1.11.
func (c *Client) RegisterNode(ctx context.Context, req NodeRegisterRequest) (*NodeUpdateReply, error) {
	return Call(ctx, c, NodeRegister, req)
}

// UpdateNodeStatus sets a node's status. With "ready" it is the node's heartbeat,
// and brings back a node that was marked down.
//
// The AuthToken should be the node's SecretID. If it is empty and the client's token
// is denied, as an ACL token is since Nomad 1.11, the request is sent again with none.
func (c *Client) UpdateNodeStatus(ctx context.Context, req NodeStatusRequest) (*NodeUpdateReply, error) {
	reply, err := Call(ctx, c, NodeUpdateStatus, req)
	// The client's token goes first because it may be the node's secret, which looks the same.
	if req.AuthToken == "" && errors.Is(err, rpc.ErrPermissionDenied) && rpc.OutcomeOf(err) == rpc.NotApplied {
		req.AuthToken = NoToken
		return Call(ctx, c, NodeUpdateStatus, req)
	}
	return reply, err
}

// UpdateAllocations reports the state of a node's allocations.
func (c *Client) UpdateAllocations(ctx context.Context, req AllocationUpdateRequest) (*WriteReply, error) {
	return Call(ctx, c, NodeUpdateAllocations, req)
}

// ClientAllocations names the allocations of a node. It is the agent's long poll.
func (c *Client) ClientAllocations(ctx context.Context, req ClientAllocationsRequest) (*ClientAllocationsReply, error) {
	return Call(ctx, c, NodeClientAllocations, req)
}

// WatchClientAllocations follows [Client.ClientAllocations].
func (c *Client) WatchClientAllocations(ctx context.Context, req ClientAllocationsRequest, opts ...client.WatchOption) Updates[ClientAllocationsReply] {
	return Watch(ctx, c, NodeClientAllocations, req, opts...)
}

// AllocationBatch reads the allocations that [Client.ClientAllocations] named.
// It has no watch form, as that call is the way to hear of changes.
func (c *Client) AllocationBatch(ctx context.Context, req AllocationBatchRequest) (*AllocationBatchReply, error) {
	return Call(ctx, c, AllocationGetBatch, req)
}

// NodeRegisterRequest adds or replaces a node.
type NodeRegisterRequest struct {
	query.NoWait
	Scope
	Node Node
}

// NodeStatusRequest sets a node's status.
type NodeStatusRequest struct {
	query.NoWait
	Scope
	NodeID string
	Status string
}

// NodeUpdateReply tells a node when to send its next heartbeat, and which servers it can use.
type NodeUpdateReply struct {
	Index         uint64        // 0 if nothing changed
	HeartbeatTTL  time.Duration // the next heartbeat is due within this
	LeaderRPCAddr string
	Servers       []ServerInfo
}

// ServerInfo is a server of the node's region.
type ServerInfo struct {
	RPCAdvertiseAddr string
	Datacenter       string
}

// AllocationUpdateRequest reports on allocations, all of one node.
type AllocationUpdateRequest struct {
	query.NoWait
	Scope
	Updates []AllocationUpdate `codec:"Alloc"`
}

// AllocationUpdate is the part of an [Allocation] that its node decides.
type AllocationUpdate struct {
	ID           string
	NodeID       string
	ClientStatus string
	TaskStates   map[string]TaskState
}

// ClientAllocationsRequest asks for the allocations of a node, as that node.
type ClientAllocationsRequest struct {
	query.Options
	Scope
	NodeID   string
	SecretID credentials.Secret // also the default AuthToken
}

// SetIdentity implements [query.Identified].
func (r *ClientAllocationsRequest) SetIdentity(id query.Identity) {
	r.AuthToken = cmp.Or(r.AuthToken, r.SecretID)
	r.Scope.SetIdentity(id)
}

// ClientAllocationsReply maps the ID of each allocation to its AllocModifyIndex.
type ClientAllocationsReply struct {
	query.Meta
	Allocations map[string]uint64 `codec:"Allocs"`
}

// AllocationBatchRequest asks for several allocations.
type AllocationBatchRequest struct {
	query.Options
	Scope
	AllocIDs []string
}

// AllocationBatchReply has the allocations in the order asked for. One that does not
// exist is left out; before Nomad 2.0.1, so are all the others. Match them by ID.
type AllocationBatchReply struct {
	query.Meta
	Allocations []Allocation `codec:"Allocs"`
}
