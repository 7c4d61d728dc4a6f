package clustertest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestALongRefusalIsSentAsARealServerSendsIt(t *testing.T) {
	const text = "Enforcing job modify index 3: job exists"
	method := rpc.Write[query.NoWait, bool]("Test.Register")
	withoutTable := func(cluster *clustertest.Cluster, err error) {
		clustertest.Handle(cluster, method, func(context.Context, *query.NoWait) (*bool, error) { return nil, err })
	}
	onTable := func(cluster *clustertest.Cluster) {
		clustertest.HandleWrite(clustertest.NewTable(cluster, 0), method, func(int, uint64, *query.NoWait) (int, *bool, error) {
			return 0, nil, errors.New(text)
		})
	}
	for name, c := range map[string]struct {
		setUp    func(*clustertest.Cluster)
		follower bool
		before   string
		outcome  rpc.Outcome
	}{
		"FailNext":  {func(c *clustertest.Cluster) { withoutTable(c, nil); c.FailNext(method, 1, text) }, false, "", rpc.NotApplied},
		"FailCalls": {func(c *clustertest.Cluster) { withoutTable(c, nil); c.FailCalls(text, c.Leader()) }, false, "", rpc.NotApplied},
		"a table":   {onTable, false, "", rpc.NotApplied},
		"forwarded": {onTable, true, "rpc error: ", rpc.NotApplied},
		"but not from a plain handler": {
			func(c *clustertest.Cluster) { withoutTable(c, errors.New(text)) }, false, "", rpc.Unknown,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := clustertest.New(t, clustertest.Config{})
				c.setUp(cluster)
				config := cluster.ClientConfig()
				config.Servers = slices.DeleteFunc(cluster.Addrs(), func(addr string) bool { return (addr == cluster.Leader()) == c.follower })
				cl, err := client.New(config)
				require.NoError(t, err)
				defer cl.Close()

				_, err = client.Call(t.Context(), cl, method, query.NoWait{})

				var answer *rpc.ServerError
				require.ErrorAs(t, err, &answer)
				assert.Equal(t, &rpc.ServerError{Message: c.before + text, Class: rpc.ErrConflict}, answer)
				assert.Equal(t, c.outcome, rpc.OutcomeOf(err))
			})
		})
	}
}
