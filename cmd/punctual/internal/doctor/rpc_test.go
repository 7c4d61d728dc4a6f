package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// cluster serves both products' lists, and keeps the tokens that they were sent.
type cluster struct {
	*clustertest.Cluster

	mu     sync.Mutex
	tokens []string
	dialed []string
}

func newCluster(t *testing.T, config clustertest.Config) *cluster {
	c := &cluster{Cluster: clustertest.New(t, config)}
	table := clustertest.NewTable(c.Cluster, 0)
	clustertest.HandleQuery(table, namespaceList, func(_ int, req *nomad.ListRequest) (*namespaceReply, error) {
		c.note(&c.tokens, string(req.AuthToken))
		return &namespaceReply{Namespaces: []struct{ Name string }{{"default"}}}, nil
	})
	clustertest.HandleQuery(table, consul.ServiceGet, func(_ int, req *consul.ServiceRequest) (*consul.ServiceReply, error) {
		c.note(&c.tokens, string(req.Token))
		return &consul.ServiceReply{Instances: []consul.ServiceInstance{{ServiceName: "consul"}}}, nil
	})
	return c
}

func (c *cluster) note(set *[]string, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(*set, value) {
		*set = append(*set, value)
	}
}

// config is for a cluster in memory.
func (c *cluster) config(servers ...string) Config {
	return Config{Servers: servers, Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
		c.note(&c.dialed, addr)
		return c.ClientConfig().Dial(ctx, network, addr)
	}}
}

func TestHealthyServersAreCheckedSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, clustertest.Config{Servers: 5, Latency: 5 * time.Millisecond})
		start := time.Now()

		report := examine(t, c.config(c.Followers()...))

		assert.Less(t, time.Since(start), pollWait+300*time.Millisecond)
		require.Len(t, report.Servers, 4)
		for _, row := range report.Servers {
			assertPolled(t, row, "Nomad", "RPC", "none")
			assert.Equal(t, c.Leader(), row.Leader)
			assert.InDelta(t, 10, *row.RoundTrip, 0.1)
			assert.InDelta(t, 40, *row.PollLate, 40)
			assert.Empty(t, row.Warnings)
		}
		assert.ElementsMatch(t, c.Followers(), c.dialed, "the leader was not given, so it is not dialled")
	})
}

func TestFaultsOfAServer(t *testing.T) {
	for name, test := range map[string]struct {
		fault            func(c *cluster, addr string)
		step, cause, fix string
	}{
		"killed":       {func(c *cluster, addr string) { c.Kill(addr) }, stepTCP, "refused", "check"},
		"partitioned":  {func(c *cluster, addr string) { c.Partition(addr) }, stepTCP, "no answer within 2s", "firewalls"},
		"frozen":       {func(c *cluster, addr string) { c.Freeze(addr) }, stepProtocol, "no answer within 2s", "frozen"},
		"isolated":     {func(c *cluster, addr string) { c.Isolate(addr); time.Sleep(time.Minute) }, stepLeader, "knows no leader", "most of the servers"},
		"hung":         {func(c *cluster, addr string) { c.HangCalls(addr) }, stepLeader, "through the leader", "the leader runs"},
		"rate limited": {func(c *cluster, addr string) { c.FailCalls("RPC rate limit exceeded", addr) }, stepLeader, "rate limit", "limits"},
		"echoing": {func(c *cluster, addr string) { c.FailCalls("ACL not found: \x1b[2J"+consulToken+nomadToken, addr) },
			stepToken, `ACL not found: \x1b[2J[redacted][redacted]`, "CONSUL_HTTP_TOKEN"},
		"hung polls": {func(c *cluster, addr string) { time.AfterFunc(pollWait/2, func() { c.Freeze(addr) }) }, stepPoll, "a poll of 1s failed", "load"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("NOMAD_TOKEN", nomadToken)
			t.Setenv("CONSUL_HTTP_TOKEN", consulToken)
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t, clustertest.Config{Dialect: rpc.Consul})
				sick, well := c.Followers()[0], c.Followers()[1]
				test.fault(c, sick)
				start := time.Now()

				rows := examine(t, c.config(sick, well)).Servers

				assert.LessOrEqual(t, time.Since(start), 3*time.Second)
				assertFails(t, rows[0], test.step, test.cause, test.fix)
				assertPolled(t, rows[1], "Consul", "RPC", "accepted")
			})
		})
	}
}

func TestEachProductGetsOnlyItsOwnToken(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", nomadToken)
	for dialect, want := range map[rpc.Dialect]string{rpc.Nomad: nomadToken, rpc.Consul: ""} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, clustertest.Config{Dialect: dialect})
			config := c.config(c.Leader())

			config.Product = map[rpc.Dialect]string{rpc.Nomad: "consul", rpc.Consul: "nomad"}[dialect]
			assertFails(t, examine(t, config).Servers[0], stepProtocol, "this is "+dialect.String()+", not", "give the address")
			assert.Empty(t, c.tokens)

			config.Product = ""
			row := examine(t, config).Servers[0]
			assert.True(t, row.OK)
			assert.Equal(t, []string{want}, c.tokens)
			assert.Equal(t, dialect == rpc.Consul, slices.Contains(row.Warnings, "this is Consul, so the NOMAD_ variables were not used"))
		})
	}
}

func TestAWrongRegionOrNamespaceIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, clustertest.Config{Region: "eu"})
		t.Setenv("NOMAD_REGION", "us")
		assertFails(t, examine(t, c.config(c.Leader())).Servers[0], stepLeader, `no path to the region "us"`, "set NOMAD_REGION to eu")
		t.Setenv("NOMAD_REGION", "eu")
		t.Setenv("NOMAD_NAMESPACE", "prod")
		assertFails(t, examine(t, c.config(c.Leader())).Servers[0], stepToken, `namespace "prod" does not exist`, "NOMAD_NAMESPACE")
		t.Setenv("NOMAD_NAMESPACE", "*")
		assert.True(t, examine(t, c.config(c.Leader())).OK)
	})
}

func TestAServiceOfTheUsersOwnPassesWithAWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{Cluster: clustertest.New(t, clustertest.Config{})}

		row := examine(t, c.config(c.Leader())).Servers[0]

		assert.True(t, row.OK)
		assert.Empty(t, row.Token+row.Poll)
		assert.Contains(t, row.Warnings[0], "no token and no poll were checked")
	})
}

func TestANameHasARowForEachAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, clustertest.Config{})
		well, port, _ := net.SplitHostPort(c.Leader())
		dead, _, _ := net.SplitHostPort(c.Followers()[0])
		c.Kill(c.Followers()[0])
		config := c.config("nomad.test:" + port)

		config.Resolve = resolveTo(well, dead)
		report := examine(t, config)
		assert.False(t, report.OK)
		assert.Len(t, report.Servers, 2)
		assert.Contains(t, report.String(), "nomad.test:"+port+" ("+dead+")\n  Problem:")

		config.Resolve = resolveTo("::1", well)
		report = examine(t, config)
		assert.True(t, report.OK, "the same server's other family")
		assert.Contains(t, report.Servers[0].Warnings[0], "[::1]")

		config.Resolve = func(context.Context, string) ([]string, error) { return nil, errors.New("no such host") }
		assertFails(t, examine(t, config).Servers[0], stepName, "no such host", "DNS")
	})
}

func TestCancellingEndsTheRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, clustertest.Config{})
		c.Freeze(c.Followers()[0])
		ctx, cancel := context.WithTimeout(t.Context(), 700*time.Millisecond)
		defer cancel()
		start := time.Now()

		_, err := Run(ctx, c.config(c.Addrs()...))

		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 700*time.Millisecond, time.Since(start))
	})
}

func serverTLS(ca *testcert.CA, leaf *testcert.Leaf) func() (*tls.Config, error) {
	return func() (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{leaf.TLS}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}, nil
	}
}

func TestTLSOverTCP(t *testing.T) {
	ca, stranger := testcert.NewCA(t), testcert.NewCA(t)
	server, client := issue(ca.Intermediate(), 90, "server.global.nomad"), issue(ca, 5, "client.global.nomad")
	for name, test := range map[string]struct {
		server, client *testcert.Leaf
		trusted        *testcert.CA
		cause, fix     string
	}{
		"all is well":      {server, client, ca, "", ""},
		"only the server":  {server, nil, nil, "the server requires TLS", "set NOMAD_CACERT"},
		"only the client":  {nil, client, ca, "does not use TLS, but NOMAD_CACERT", "unset NOMAD_CACERT"},
		"another CA":       {server, client, stranger, "not trusted", "NOMAD_CACERT"},
		"another name":     {issue(ca, 90, "server.eu.nomad", "\x1b[2J"), client, ca, "not for server.global.nomad; it names server.eu.nomad", "NOMAD_REGION to eu"},
		"expired server":   {issue(ca, -3, "server.global.nomad"), client, ca, "the server's certificate has expired", "renew"},
		"expired client":   {server, issue(ca, -3, "client.global.nomad"), ca, "expired at", "NOMAD_CLIENT_CERT"},
		"no client":        {server, nil, ca, "without a client certificate", "NOMAD_CLIENT_CERT"},
		"a foreign client": {server, issue(stranger, 5, "client.global.nomad"), ca, "refused the client's certificate, which comes from", "the cluster's CA"},
	} {
		t.Run(name, func(t *testing.T) {
			config := clustertest.Config{Servers: 1, TCP: true}
			if test.server != nil {
				config.TLS = serverTLS(ca, test.server)
			}
			c := newCluster(t, config)
			t.Setenv("NOMAD_TOKEN", nomadToken)
			if test.trusted != nil {
				setTLS(t, "NOMAD", test.trusted, test.client)
			}

			row := rowsOf(t, c.Leader())[0]

			assert.Equal(t, new(test.server != nil), row.TLS)
			if name == "expired server" {
				assert.Equal(t, new(-3), row.DaysLeft.Server)
				assert.NotNil(t, row.DaysLeft.CA)
			}
			if test.cause != "" {
				assertFails(t, row, stepTLS, test.cause, test.fix)
				assert.Empty(t, c.tokens)
				return
			}
			assertPolled(t, row, "Nomad", "RPC", "accepted")
			assert.Equal(t, []*int{new(90), new(5)}, []*int{row.DaysLeft.Server, row.DaysLeft.Client})
			assert.Greater(t, *row.DaysLeft.CA, 365)
			assert.Contains(t, row.Warnings[0], "the client's certificate expires at")
		})
	}
}

func TestAnySignOfTLSKeepsTheTokenOffPlainRPC(t *testing.T) {
	for name, value := range map[string]string{
		"CONSUL_HTTP_ADDR": "https://127.0.0.1:1", "CONSUL_HTTP_SSL": "true", "CONSUL_TLS_SERVER_NAME": "server.dc1.consul",
		"CONSUL_CACERT": "missing.pem", "CONSUL_CAPATH": "missing", "CONSUL_CLIENT_CERT": "missing.pem", "CONSUL_CLIENT_KEY": "missing.pem",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("CONSUL_HTTP_TOKEN", consulToken)
			t.Setenv(name, value)
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t, clustertest.Config{Dialect: rpc.Consul})
				assertFails(t, examine(t, c.config(c.Leader())).Servers[0], stepTLS, name+" asks for it", "unset "+name)
				assert.Empty(t, c.tokens)
			})
		})
	}
}

func TestAFrozenLeaderIsNotBlamedOnTheRegion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, clustertest.Config{Region: "eu", Election: time.Minute})
		config := c.config(c.Followers()[0])
		c.Freeze(c.Leader())

		row := examine(t, config).Servers[0]

		assertFails(t, row, stepLeader, "through the leader", "the leader runs")
		assert.NotContains(t, row.Problem.Cause, "region")
	})
}
