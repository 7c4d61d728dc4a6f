package nomad

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for nodes.
var (
	NodeList = rpc.Query[ListRequest, NodeListReply]("Node.List")
	NodeGet  = rpc.Query[NodeRequest, NodeReply]("Node.GetNode")
)

// Nodes lists nodes.
func (c *Client) Nodes(ctx context.Context, req ListRequest) (*NodeListReply, error) {
	return Call(ctx, c, NodeList, req)
}

// WatchNodes follows [Client.Nodes].
func (c *Client) WatchNodes(ctx context.Context, req ListRequest, opts ...client.WatchOption) Updates[NodeListReply] {
	return Watch(ctx, c, NodeList, req, opts...)
}

// Node reads one node.
func (c *Client) Node(ctx context.Context, req NodeRequest) (*NodeReply, error) {
	return Call(ctx, c, NodeGet, req)
}

// WatchNode follows [Client.Node].
func (c *Client) WatchNode(ctx context.Context, req NodeRequest, opts ...client.WatchOption) Updates[NodeReply] {
	return Watch(ctx, c, NodeGet, req, opts...)
}

// NodeListReply is a page of nodes.
type NodeListReply struct {
	ListMeta
	Nodes []NodeStub
}

// NodeRequest asks for one node.
type NodeRequest struct {
	query.Options
	Scope
	NodeID string // a whole UUID
}

// NodeReply has the node, or nil if there is none.
type NodeReply struct {
	query.Meta
	Node *Node
}

// NodeStub is a node as a list shows it.
type NodeStub struct {
	ID                    string
	Name                  string
	Address               string
	Datacenter            string
	NodeClass             string
	NodePool              string // since Nomad 1.6
	Version               string
	Status                string // initializing, ready, down or disconnected
	SchedulingEligibility string // eligible or ineligible
	Drain                 bool
	CreateIndex           uint64
	ModifyIndex           uint64
}

// Node is a machine that runs allocations.
type Node struct {
	ID                    string             // a UUID of the node's choice
	SecretID              credentials.Secret // another; it is empty in a reply
	Name                  string
	Datacenter            string
	NodeClass             string
	NodePool              string // since Nomad 1.6
	HTTPAddr              string
	Status                string            // initializing, ready, down or disconnected
	SchedulingEligibility string            // eligible or ineligible
	Attributes            map[string]string // "driver.exec": "1" offers the exec driver
	Meta                  map[string]string
	NodeResources         NodeResources
	CreateIndex           uint64
	ModifyIndex           uint64
}

// NodeResources is what a node offers to the scheduler.
type NodeResources struct {
	CPU      NodeCPU `codec:"Cpu" json:"Cpu"`
	Memory   NodeMemory
	Disk     NodeDisk
	Networks []NodeNetwork
}

// NodeCPU is a node's processing power.
type NodeCPU struct {
	Shares int64 `codec:"CpuShares" json:"CpuShares"` // MHz
}

// NodeMemory is a node's memory.
type NodeMemory struct {
	MemoryMB int64
}

// NodeDisk is a node's disk space.
type NodeDisk struct {
	DiskMB int64
}

// NodeNetwork is one of a node's networks.
type NodeNetwork struct {
	Mode   string // host, for most
	Device string
	IP     string
}
