package nomad_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// collect returns the IDs in all pages, and the number of pages.
func collect[Reply any](t *testing.T, pages func(func(*Reply, error) bool), ids func(*Reply) []string) (all []string, n int) {
	t.Helper()
	for page, err := range pages {
		require.NoError(t, err)
		all, n = append(all, ids(page)...), n+1
	}
	return all, n
}

func each[T any](items []T, id func(T) string) (ids []string) {
	for _, item := range items {
		ids = append(ids, id(item))
	}
	return ids
}

func evaluationIDs(r *nomad.EvaluationListReply) []string {
	return each(r.Evaluations, func(e nomad.Evaluation) string { return e.ID })
}

func jobIDs(r *nomad.JobListReply) []string {
	return each(r.Jobs, func(j nomad.JobStub) string { return j.Namespace + "/" + j.ID })
}

// followTokens is the plain loop. It returns the error that ends it, if any.
func followTokens[Reply any](t *testing.T, list func(context.Context, nomad.ListRequest) (*Reply, error), req nomad.ListRequest, next func(*Reply) string) error {
	for range 200 {
		page, err := list(t.Context(), req)
		if err != nil {
			return err
		}
		if req.NextToken = next(page); req.NextToken == "" {
			return nil
		}
	}
	require.Fail(t, "the loop does not end")
	return nil
}

func TestPagesOfARealServer(t *testing.T) {
	t.Parallel()
	// A server of its own, so that indexes go from two digits to three.
	s, ctx := newSite(t, localcluster.ForTest(t, localcluster.Config{})), t.Context()
	longer := s.name + "-2" // after s.name in the list, but before it as a token
	for i := range 60 {
		s.put("/v1/namespace/"+longer, object{"Name": longer}, nil) // each time, to use up an index
		job := s.job(fmt.Sprint("job-", i), 0)
		job.Namespace = []string{s.name, longer}[i%2]
		s.register(job)
	}
	everywhere := nomad.Scope{Namespace: nomad.AllNamespaces}
	paged := nomad.ListRequest{Scope: everywhere, PerPage: 7}

	want, _ := collect(t, nomad.Pages(ctx, s.Evaluations, nomad.ListRequest{Scope: everywhere}), evaluationIDs)
	got, _ := collect(t, nomad.Pages(ctx, s.Evaluations, paged), evaluationIDs)
	assert.Len(t, want, 60)
	assert.Equal(t, want, got)
	assert.ErrorContains(t, followTokens(t, s.Evaluations, paged, func(r *nomad.EvaluationListReply) string { return r.NextToken }), "nomad.Pages")

	want, _ = collect(t, nomad.Pages(ctx, s.Jobs, nomad.ListRequest{Scope: everywhere}), jobIDs)
	got, _ = collect(t, nomad.Pages(ctx, s.Jobs, paged), jobIDs)
	assert.Len(t, want, 60)
	assert.Equal(t, want, got)
	assert.ErrorContains(t, followTokens(t, s.Jobs, paged, func(r *nomad.JobListReply) string { return r.NextToken }), "nomad.Pages")

	// Where the server's order is right, every page has the size that was asked for.
	_, pages := collect(t, nomad.Pages(ctx, s.Jobs, nomad.ListRequest{PerPage: 7}), jobIDs)
	assert.Equal(t, 5, pages)
	one := nomad.ListRequest{PerPage: 1}
	for i := range 3 {
		s.serve("web", 80+i)
	}
	_, pages = collect(t, nomad.Pages(ctx, s.Nodes, one), func(*nomad.NodeListReply) []string { return nil })
	assert.Len(t, overHTTP[[]object](t, s, "/v1/nodes"), pages)
	_, pages = collect(t, nomad.Pages(ctx, s.Service, nomad.ServiceRequest{ServiceName: "web", PerPage: 1}), func(*nomad.ServiceReply) []string { return nil })
	assert.Equal(t, 3, pages)
	if s.hasVariables() {
		for _, path := range []string{"a", "a/b", "a-b"} {
			_, err := s.ApplyVariable(ctx, variableOp(nomad.VariableSet, path, "1", 0))
			require.NoError(t, err)
		}
		_, pages = collect(t, nomad.Pages(ctx, s.Variables, one), func(*nomad.VariableListReply) []string { return nil })
		assert.Equal(t, 3, pages)
	}
}

// evaluationPager pages as Nomad does: it starts at the first item whose token is not before the request's.
type evaluationPager struct {
	*clustertest.Table[[]nomad.Evaluation]
	client *nomad.Client
	log    bytes.Buffer
}

func tokenOf(e nomad.Evaluation) string { return fmt.Sprint(e.CreateIndex, ".", e.ID) }

func startPager(t *testing.T, asText bool, indexes ...uint64) *evaluationPager {
	cluster := clustertest.New(t, clustertest.Config{Servers: 1})
	p := &evaluationPager{Table: clustertest.NewTable[[]nomad.Evaluation](cluster, nil)}
	clustertest.HandleQuery(p.Table, nomad.EvaluationList, func(all []nomad.Evaluation, req *nomad.ListRequest) (*nomad.EvaluationListReply, error) {
		for len(all) > 0 {
			token := tokenOf(all[0])
			before := token < req.NextToken
			if !asText && len(token) != len(req.NextToken) {
				before = len(token) < len(req.NextToken)
			}
			if !before {
				break
			}
			all = all[1:]
		}
		reply := &nomad.EvaluationListReply{Evaluations: all}
		if n := int(req.PerPage); n > 0 && n < len(all) {
			reply.Evaluations, reply.NextToken = all[:n], tokenOf(all[n])
		}
		return reply, nil
	})
	var all []nomad.Evaluation
	for _, index := range indexes {
		all = append(all, nomad.Evaluation{ID: fmt.Sprintf("%08d-0000-0000-0000-000000000000", index), CreateIndex: index})
	}
	cluster.SkipTo(slices.Max(indexes))
	p.Set(all)
	cfg := cluster.ClientConfig()
	cfg.Logger = slog.New(slog.NewTextHandler(&p.log, nil))
	p.client = connect(t, nomad.Config{Client: cfg})
	return p
}

func (p *evaluationPager) remove(token string) {
	p.Set(slices.DeleteFunc(slices.Clone(p.Get()), func(e nomad.Evaluation) bool { return tokenOf(e) == token }))
}

func TestPagesGiveEveryItemOnceWhileItemsAreDeleted(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var indexes []uint64
			for index := uint64(5); index < 3000; index += 1 + random.Uint64N(index/2) {
				indexes = append(indexes, index)
			}
			p := startPager(t, seed%2 == 0, indexes...)

			got, _ := collect(t, nomad.Pages(t.Context(), p.client.Evaluations, nomad.ListRequest{PerPage: 1 + random.Int32N(6)}), func(r *nomad.EvaluationListReply) []string {
				if random.IntN(3) == 0 {
					p.remove(r.NextToken)
				}
				return evaluationIDs(r)
			})

			assert.Equal(t, evaluationIDs(&nomad.EvaluationListReply{Evaluations: p.Get()}), got, "seed %d", seed)
		})
	}
}

func TestAPlainPageThatGoesBackOrMaySkipIsAnError(t *testing.T) {
	for name, test := range map[string]struct {
		asText, removed, wantErr bool
		indexes                  []uint64
	}{
		"goes back":                      {asText: true, indexes: []uint64{20, 30, 100, 110}, wantErr: true},
		"skips":                          {asText: true, removed: true, indexes: []uint64{20, 30, 99, 100}, wantErr: true},
		"a server that compares numbers": {indexes: []uint64{20, 30, 100, 110}},
		"the last item is gone":          {asText: true, removed: true, indexes: []uint64{20, 30, 40}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startPager(t, test.asText, test.indexes...)
				req := nomad.ListRequest{PerPage: 2, NextToken: tokenOf(p.Get()[2])}
				if test.removed {
					p.remove(req.NextToken)
				}

				_, err := p.client.Evaluations(t.Context(), req)
				assert.Equal(t, test.wantErr, err != nil, "%v", err)
			})
		})
	}
}

func TestPagesEndWhateverTheServerDoes(t *testing.T) {
	stuck := func(ctx context.Context, req nomad.ListRequest) (*nomad.JobListReply, error) {
		assert.Equal(t, req.NextToken == "" && req.PerPage > 0, req.MinQueryIndex > 0, "only the first read blocks")
		return &nomad.JobListReply{ListMeta: nomad.ListMeta{NextToken: "a"}, Jobs: []nomad.JobStub{{ID: "a"}}}, ctx.Err()
	}
	lastError := func(req nomad.ListRequest) (last error) {
		for _, err := range nomad.Pages(t.Context(), stuck, req) {
			last = err
		}
		return last
	}
	assert.ErrorContains(t, lastError(nomad.ListRequest{Options: query.Options{MinQueryIndex: 5}, PerPage: 1}), "out of order")
	assert.ErrorContains(t, lastError(nomad.ListRequest{NextToken: "a"}), "leave NextToken empty")
}

func TestAWatchNeverTakesAPageForTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPager(t, true, 10, 11, 12)
		for update, err := range p.client.WatchEvaluations(t.Context(), nomad.ListRequest{PerPage: 2}) {
			require.NoError(t, err)
			assert.Len(t, update.Reply.Evaluations, 3)
			break
		}

		type ownRequest struct {
			query.Options
			nomad.Scope
			PerPage int
		}
		own := rpc.Query[ownRequest, nomad.EvaluationListReply](nomad.EvaluationList.Name())
		for _, updates := range []nomad.Updates[nomad.EvaluationListReply]{
			p.client.WatchEvaluations(t.Context(), nomad.ListRequest{NextToken: tokenOf(p.Get()[1])}),
			nomad.Watch(t.Context(), p.client, own, ownRequest{PerPage: 2}),
		} {
			var first error
			for _, first = range updates {
				break
			}
			assert.ErrorIs(t, first, rpc.ErrInvalid)
		}
	})
}
