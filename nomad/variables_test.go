package nomad_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func variableOp(op nomad.VariableOp, path, value string, index uint64) nomad.VariableApplyRequest {
	return nomad.VariableApplyRequest{Op: op, Variable: nomad.Variable{Path: path, Items: map[string]string{"k": value}, ModifyIndex: index}}
}

func TestVariables(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	if !s.hasVariables() {
		_, err := s.Variables(ctx, nomad.ListRequest{})
		assert.ErrorIs(t, err, rpc.ErrUnknownMethod)
		_, err = s.Variable(ctx, nomad.VariableRequest{Path: "a"})
		assert.ErrorIs(t, err, rpc.ErrUnknownMethod)
		_, err = s.ApplyVariable(ctx, variableOp(nomad.VariableSet, "a", "1", 0))
		assert.ErrorIs(t, err, rpc.ErrUnknownMethod)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
		return
	}
	apply := func(op nomad.VariableOp, path, value string, index uint64) *nomad.VariableApplyReply {
		reply, err := s.ApplyVariable(ctx, variableOp(op, path, value, index))
		require.NoError(t, err)
		return reply
	}
	lose := func(c *nomad.Client, op nomad.VariableOp, path string, index uint64) *nomad.Variable {
		_, err := c.ApplyVariable(ctx, variableOp(op, path, "loser", index))
		var conflict *nomad.VariableConflictError
		require.ErrorAs(t, err, &conflict)
		assert.ErrorIs(t, err, rpc.ErrConflict)
		assert.ErrorContains(t, err, path)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
		return conflict.Current
	}
	req := nomad.VariableRequest{Path: "app/db"}
	watchOne := func(ctx context.Context) nomad.Updates[nomad.VariableReply] { return s.WatchVariable(ctx, req) }

	var created *nomad.VariableApplyReply
	follows(t, watchOne, func() { created = apply(nomad.VariableCheckAndSet, "app/db", "hunter2", 0) },
		func(r *nomad.VariableReply) bool { return r.Variable != nil })
	stored := replyAsHTTP(s, "/v1/var/app/db", s.Variable, req, func(r *nomad.VariableReply) *nomad.Variable { return r.Variable })
	assert.Equal(t, map[string]string{"k": "hunter2"}, stored.Items)
	assert.Equal(t, stored, created.Variable)
	assert.Equal(t, stored.ModifyIndex, created.Index)

	follows(t, func(ctx context.Context) nomad.Updates[nomad.VariableListReply] {
		return s.WatchVariables(ctx, nomad.ListRequest{})
	}, func() { apply(nomad.VariableSet, "other", "1", 0) }, func(r *nomad.VariableListReply) bool { return len(r.Variables) == 2 })
	assert.Len(t, replyAsHTTP(s, "/v1/vars?prefix=app", s.Variables, nomad.ListRequest{Prefix: "app"},
		func(r *nomad.VariableListReply) []nomad.Variable { return r.Variables }), 1)

	assert.Equal(t, stored, lose(s.Client, nomad.VariableCheckAndSet, "app/db", 0))
	assert.Equal(t, stored, lose(s.Client, nomad.VariableCheckAndDelete, "app/db", stored.ModifyIndex+1))
	assert.Nil(t, lose(s.Client, nomad.VariableCheckAndSet, "absent", 7))
	writeOnly := s.tokenFor(`namespace "` + s.name + `" { variables { path "*" { capabilities = ["write"] } } }`)
	redacted := lose(writeOnly, nomad.VariableCheckAndSet, "app/db", 0)
	assert.Equal(t, stored.ModifyIndex, redacted.ModifyIndex)
	assert.Empty(t, redacted.Items)

	updated := apply(nomad.VariableCheckAndSet, "app/db", "2", stored.ModifyIndex)
	follows(t, watchOne, func() { apply(nomad.VariableCheckAndDelete, "app/db", "", updated.Index) },
		func(r *nomad.VariableReply) bool { return r.Variable == nil })
	assert.Nil(t, apply(nomad.VariableDelete, "other", "", 0).Variable)
	assert.Empty(t, overHTTP[[]nomad.Variable](t, s, "/v1/vars"))
}
