package nomad

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// A stream is served by whichever server the client is on, and is never forwarded.
// leaderProbe asks the leader the questions that such a server can get wrong.
// It reads items that do not exist: the answer is small, and has the table's index.
type leaderProbe struct {
	client *Client
	scope  Scope
	stale  bool // ask the server in use instead
}

const absentID = "00000000-0000-0000-0000-000000000000"

// probeRequest names the absent item for every method that a probe calls.
type probeRequest struct {
	query.NoWait
	Scope
	JobID, AllocID, EvalID, DeploymentID, NodeID, ServiceName, Prefix string
	AllowStale                                                        bool
}

var (
	probeJobs   = declareProbe(JobGet.Name())
	probeNodes  = declareProbe(NodeGet.Name())
	probeTokens = declareProbe("ACL.ListTokens") // only a management token may

	// eventTables has a probe for each table whose changes are events.
	eventTables = []rpc.Method[probeRequest, query.Meta]{
		probeJobs, declareProbe(EvaluationGet.Name()), declareProbe(AllocationGet.Name()),
		probeNodes, declareProbe(DeploymentGet.Name()), declareProbe(ServiceGet.Name()),
		probeTokens, declareProbe("ACL.ListPolicies"), declareProbe("ACL.ListRoles"),
		declareProbe("ACL.ListAuthMethods"), declareProbe("ACL.ListBindingRules"), declareProbe("NodePool.List"),
		declareProbe(VariableList.Name()), declareProbe("CSIVolume.List"), declareProbe("CSIPlugin.List"), declareProbe("HostVolume.List"),
	}
)

func declareProbe(name string) rpc.Method[probeRequest, query.Meta] {
	return rpc.Read[probeRequest, query.Meta](name)
}

func (p leaderProbe) ask(ctx context.Context, m rpc.Method[probeRequest, query.Meta]) (*query.Meta, error) {
	return Call(ctx, p.client, m, probeRequest{
		Scope: p.scope, AllowStale: p.stale,
		JobID: absentID, AllocID: absentID, EvalID: absentID, DeploymentID: absentID,
		NodeID: absentID, ServiceName: absentID, Prefix: absentID,
	})
}

// allows returns nil if the leader grants the rights that the topics need. A server
// that has just started knows no tokens yet, and denies them all.
func (p leaderProbe) allows(ctx context.Context, topics iter.Seq[Topic]) error {
	for topic := range topics {
		probe := probeTokens
		switch topic {
		case TopicJob, TopicAllocation, TopicEvaluation, TopicDeployment, TopicService:
			probe = probeJobs
		case TopicNode:
			probe = probeNodes
		}
		if _, err := p.ask(ctx, probe); err != nil {
			return err
		}
	}
	return nil
}

// hasReached reports whether the leader has a change at index or later.
func (p leaderProbe) hasReached(ctx context.Context, index uint64) (bool, error) {
	latest, err := p.latestIndex(ctx, index)
	return err == nil && latest >= index, err
}

// latestIndex returns the index of the leader's last change, or the first that it finds of at least enough.
func (p leaderProbe) latestIndex(ctx context.Context, enough uint64) (latest uint64, _ error) {
	var refusals []error
	for _, table := range eventTables {
		meta, err := p.ask(ctx, table)
		switch {
		case isPermanentRefusal(err):
			refusals = append(refusals, err)
		case err != nil:
			return 0, err
		case meta.Index >= enough:
			return meta.Index, nil
		default:
			latest = max(latest, meta.Index)
		}
	}
	if len(refusals) == len(eventTables) {
		return 0, refusals[0] // the leader refused every probe, so the answer is unknown
	}
	return latest, nil
}

// isPermanentRefusal reports whether a table is closed to the caller, or absent from
// this cluster. Either way, none of the caller's events came from it.
func isPermanentRefusal(err error) bool {
	answer, ok := errors.AsType[*rpc.ServerError](err)
	permanent := []error{nil, rpc.ErrPermissionDenied, rpc.ErrUnknownMethod, rpc.ErrInvalid, rpc.ErrNotFound}
	return ok && !errors.Is(err, rpc.ErrUnavailable) && slices.Contains(permanent, answer.Class)
}
