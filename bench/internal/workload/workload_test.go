package workload_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/bench/internal/workload"
)

func TestCheckRefusesAWrongReply(t *testing.T) {
	item := &workload.Items[7]
	req := workload.NewRequest(item.Key, 0)
	reply, err := workload.NewStore(0).Get(t.Context(), &req)
	require.NoError(t, err)

	assert.NoError(t, item.Check(reply, 0))
	assert.Error(t, workload.Items[8].Check(reply, 0), "another caller's reply")
	assert.Error(t, item.Check(reply, workload.FirstIndex), "a poll that did not wait")
	assert.Error(t, item.Check(new(workload.Reply), 0), "a reply that was not decoded")
}

func TestCheckRefusesAWrongList(t *testing.T) {
	check, list := workload.ListCheck{Rows: 30, Step: 1}, workload.List(30)
	assert.NoError(t, check.CheckReply(list))
	assert.ErrorContains(t, check.CheckReply(workload.List(29)), "29 rows")

	delete(list.Allocations[27].TaskStates, "log-shipper")
	assert.ErrorContains(t, check.CheckReply(list), "row 27")
}
