package nomad

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for evaluations.
var (
	EvaluationList = rpc.Query[ListRequest, EvaluationListReply]("Eval.List")
	EvaluationGet  = rpc.Query[EvaluationRequest, EvaluationReply]("Eval.GetEval")
)

// Evaluations lists evaluations.
func (c *Client) Evaluations(ctx context.Context, req ListRequest) (*EvaluationListReply, error) {
	return Call(ctx, c, EvaluationList, req)
}

// WatchEvaluations follows [Client.Evaluations].
func (c *Client) WatchEvaluations(ctx context.Context, req ListRequest, opts ...client.WatchOption) Updates[EvaluationListReply] {
	return Watch(ctx, c, EvaluationList, req, opts...)
}

// Evaluation reads one evaluation.
func (c *Client) Evaluation(ctx context.Context, req EvaluationRequest) (*EvaluationReply, error) {
	return Call(ctx, c, EvaluationGet, req)
}

// WatchEvaluation follows [Client.Evaluation].
func (c *Client) WatchEvaluation(ctx context.Context, req EvaluationRequest, opts ...client.WatchOption) Updates[EvaluationReply] {
	return Watch(ctx, c, EvaluationGet, req, opts...)
}

// EvaluationListReply is a page of evaluations.
type EvaluationListReply struct {
	ListMeta
	Evaluations []Evaluation
}

// EvaluationRequest asks for one evaluation.
type EvaluationRequest struct {
	query.Options
	Scope
	EvalID string // a whole UUID
}

// EvaluationReply has the evaluation, or nil if there is none.
type EvaluationReply struct {
	query.Meta
	Evaluation *Evaluation `codec:"Eval"`
}

// Evaluation is one run of the scheduler for a job.
type Evaluation struct {
	ID                string
	Namespace         string
	JobID             string
	NodeID            string
	DeploymentID      string
	Type              string
	Priority          int
	TriggeredBy       string
	Status            string // pending, blocked, complete, failed or canceled
	StatusDescription string
	BlockedEval       string // the evaluation that waits to place what this one could not
	CreateTime        int64  // Unix nanoseconds
	ModifyTime        int64  // Unix nanoseconds
	CreateIndex       uint64
	ModifyIndex       uint64
}
