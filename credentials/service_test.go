package credentials_test

import (
	"context"
	"crypto/tls"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestAServiceOfOnesOwnRunsOnCertificatesThatLastAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := testcert.NewCA(t)
		forAnHour := func(name string) *testcert.Leaf { return ca.IssueValid(time.Now(), time.Now().Add(time.Hour), name) }
		filesFor := func(name string) credentials.TLS {
			cert, key := forAnHour(name).Files()
			return credentials.TLS{CAFile: ca.File(), CertFile: cert, KeyFile: key, ServerName: "service"}
		}
		must := func(source func() (*tls.Config, error), err error) func() (*tls.Config, error) {
			require.NoError(t, err)
			return source
		}
		service, worker := filesFor("service"), filesFor("worker")
		cluster := clustertest.New(t, clustertest.Config{TLS: must(service.Server("worker"))})
		ping := rpc.Read[query.NoWait, string]("Test.Ping")
		clustertest.Handle(cluster, ping, func(context.Context, *query.NoWait) (*string, error) { return new("pong"), nil })
		connect := func(files credentials.TLS) *client.Client {
			return cluster.Client(func(cfg *client.Config) { cfg.TLS = must(files.Client()) })
		}
		call := func(c *client.Client) error {
			_, err := client.Call(t.Context(), c, ping, query.NoWait{})
			return err
		}
		renewing, forgotten := connect(worker), connect(filesFor("worker"))
		assert.ErrorContains(t, call(connect(filesFor("stranger"))), "refused this client's certificate")

		for range 3 {
			time.Sleep(50 * time.Minute)
			ca = testcert.NewCA(t)
			forAnHour("service").Replace(service.CAFile, service.CertFile, service.KeyFile)
			forAnHour("worker").Replace(worker.CAFile, worker.CertFile, worker.KeyFile)
			cluster.Disconnect()
			require.NoError(t, call(renewing))
		}

		assert.ErrorContains(t, call(forgotten), "expired at")
	})
}
