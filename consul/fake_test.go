package consul_test

import (
	"fmt"
	"slices"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/rpc"
)

// fakeConsul returns a client of a cluster that knows just enough for the examples.
func fakeConsul() (c *consul.Client, stop func()) {
	var example cleanups
	cluster := clustertest.New(&example, clustertest.Config{Dialect: rpc.Consul})
	taken := clustertest.NewTable(cluster, false)
	clustertest.HandleWrite(taken, consul.KeyApply, func(was bool, _ uint64, _ *consul.KeyApplyRequest) (bool, *bool, error) {
		return true, new(!was), nil
	})
	clustertest.HandleQuery(taken, ChecksInState, func(bool, *ChecksRequest) (*ChecksReply, error) { return &ChecksReply{}, nil })

	c, err := consul.New(consul.Config{Client: cluster.ClientConfig()})
	if err != nil {
		panic(err)
	}
	return c, func() {
		_ = c.Close()
		for _, f := range slices.Backward(example) {
			f()
		}
	}
}

// cleanups lets an example take the place of the test that clustertest expects.
type cleanups []func()

func (*cleanups) Helper()                           {}
func (c *cleanups) Cleanup(f func())                { *c = append(*c, f) }
func (*cleanups) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
