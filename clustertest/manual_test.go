package clustertest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
)

// The manual quotes this test.
func TestPollSurvivesItsServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := clustertest.New(t, clustertest.Config{}) // three servers, in memory
		color := clustertest.NewTable(cluster, "")
		clustertest.HandleQuery(color, Get, func(color string, _ *GetRequest) (*GetReply, error) {
			return &GetReply{Color: color}, nil
		})
		req := GetRequest{query.Options{MinQueryIndex: color.Set("red"), MaxQueryTime: 5 * time.Minute}}
		time.AfterFunc(4*time.Minute, func() { cluster.Kill(cluster.Requests(Get)[0].Server) })

		reply, err := client.Call(t.Context(), cluster.Client(), Get, req)

		require.NoError(t, err) // five minutes later, which took milliseconds
		assert.Equal(t, "red", reply.Color)
	})
}
