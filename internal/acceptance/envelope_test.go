package acceptance

import (
	"bytes"
	"context"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func TestRealServersGetNoEnvelopeAndLogNothing(t *testing.T) {
	t.Parallel()
	ctx := client.WithOptions(t.Context(), client.CallOptions{Metadata: map[string]string{"tenant": "a"}})
	run := func(name string, product localcluster.Product, dialect rpc.Dialect, write func(*client.Client) error) {
		t.Run(name, func(t *testing.T) {
			cluster := localcluster.ForTest(t, localcluster.Config{Product: product})
			c := newClient(t, client.Config{Servers: cluster.Addrs(), Dialect: dialect,
				Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
					conn, err := new(net.Dialer).DialContext(ctx, network, addr)
					return noEnvelope{conn, t}, err
				},
			})
			before := cluster.Servers()[0].Log()

			require.NoError(t, write(c))
			require.NoError(t, write(c))

			for line := range strings.Lines(cluster.Servers()[0].Log()) {
				if !strings.Contains(before, line) {
					assert.NotRegexp(t, `\[(WARN|ERR)`, line)
				}
			}
		})
	}
	run("Nomad", localcluster.Nomad, rpc.Nomad, func(c *client.Client) error {
		stop := rpc.Idempotent[nomad.JobDeregisterRequest, struct{}]("Job.Deregister")
		_, err := client.Call(ctx, c, stop, nomad.JobDeregisterRequest{Scope: scope, JobID: "absent"})
		return err
	})
	run("Consul", localcluster.Consul, rpc.Consul, func(c *client.Client) error {
		req := consul.KeyApplyRequest{Scope: consul.Scope{Datacenter: "dc1"}, Op: "cas"}
		req.Entry.Key = "key"
		_, err := client.Call(ctx, c, rpc.Idempotent[consul.KeyApplyRequest, bool](consul.KeyApply.Name()), req)
		return err
	})
}

type noEnvelope struct {
	net.Conn
	t *testing.T
}

func (c noEnvelope) Write(p []byte) (int, error) {
	for _, key := range []string{"Expiry", "RequestID", "Metadata"} {
		assert.False(c.t, bytes.Contains(p, []byte(key)), key)
	}
	return c.Conn.Write(p)
}
