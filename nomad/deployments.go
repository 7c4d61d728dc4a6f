package nomad

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for deployments.
var (
	DeploymentList = rpc.Query[ListRequest, DeploymentListReply]("Deployment.List")
	DeploymentGet  = rpc.Query[DeploymentRequest, DeploymentReply]("Deployment.GetDeployment")
)

// Deployments lists deployments.
func (c *Client) Deployments(ctx context.Context, req ListRequest) (*DeploymentListReply, error) {
	return Call(ctx, c, DeploymentList, req)
}

// WatchDeployments follows [Client.Deployments].
func (c *Client) WatchDeployments(ctx context.Context, req ListRequest, opts ...client.WatchOption) Updates[DeploymentListReply] {
	return Watch(ctx, c, DeploymentList, req, opts...)
}

// Deployment reads one deployment.
func (c *Client) Deployment(ctx context.Context, req DeploymentRequest) (*DeploymentReply, error) {
	return Call(ctx, c, DeploymentGet, req)
}

// WatchDeployment follows [Client.Deployment].
func (c *Client) WatchDeployment(ctx context.Context, req DeploymentRequest, opts ...client.WatchOption) Updates[DeploymentReply] {
	return Watch(ctx, c, DeploymentGet, req, opts...)
}

// DeploymentListReply is a page of deployments.
type DeploymentListReply struct {
	ListMeta
	Deployments []Deployment
}

// DeploymentRequest asks for one deployment.
type DeploymentRequest struct {
	query.Options
	Scope
	DeploymentID string // a whole UUID
}

// DeploymentReply has the deployment, or nil if there is none.
type DeploymentReply struct {
	query.Meta
	Deployment *Deployment
}

// Deployment is the rollout of one version of a job.
type Deployment struct {
	ID                string
	Namespace         string
	JobID             string
	JobVersion        uint64
	Status            string // such as running, paused, successful, failed or cancelled
	StatusDescription string
	TaskGroups        map[string]DeploymentState
	CreateIndex       uint64
	ModifyIndex       uint64
}

// DeploymentState is the progress of one task group.
type DeploymentState struct {
	DesiredTotal    int
	DesiredCanaries int
	Promoted        bool
	PlacedAllocs    int
	HealthyAllocs   int
	UnhealthyAllocs int
}
