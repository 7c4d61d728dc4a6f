package consul_test

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/testcert"
)

// secured is a real server in the datacenter "eu", with mutual TLS and ACLs.
type secured struct {
	*localcluster.Cluster
	ca    *testcert.CA
	files credentials.TLS // the server's own
}

func TestSecuredCluster(t *testing.T) {
	s := &secured{ca: testcert.NewCA(t)}
	s.files = s.filesFor(s.ca.Issue("server.eu.consul"))
	s.Cluster = localcluster.ForTest(t, localcluster.Config{
		Product: localcluster.Consul, Region: "eu", ACL: true,
		TLS: &localcluster.TLSFiles{CA: s.files.CAFile, Cert: s.files.CertFile, Key: s.files.KeyFile},
	})

	t.Run("the environment is enough", s.environmentIsEnough)
	t.Run("each mistake has its own message", s.mistakes)
	t.Run("a watch outlives its CA", s.watchOutlivesItsCA) // last, as it replaces the CA
}

func (s *secured) filesFor(leaf *testcert.Leaf) credentials.TLS {
	cert, key := leaf.Files()
	return credentials.TLS{CAFile: s.ca.File(), CertFile: cert, KeyFile: key}
}

func (s *secured) config() consul.Config {
	return consul.Config{
		Client: client.Config{Servers: s.Addrs()},
		Token:  credentials.Token(s.Token()),
		TLS:    s.filesFor(s.ca.Issue("client.eu.consul")),
	}
}

func (s *secured) environmentIsEnough(t *testing.T) {
	files := s.config().TLS
	setOnlyEnv(t, map[string]string{
		"PUNCTUAL_SERVERS": s.Addrs()[0], "CONSUL_HTTP_TOKEN_FILE": tokenFile(t, s.Token()),
		"CONSUL_CACERT": files.CAFile, "CONSUL_CLIENT_CERT": files.CertFile, "CONSUL_CLIENT_KEY": files.KeyFile,
	})
	cfg, err := consul.ConfigFromEnv()
	require.NoError(t, err)

	require.NoError(t, connect(t, cfg).PutKey(t.Context(), consul.KeyPutRequest{Key: "env", Value: []byte("v")}))

	assert.Equal(t, "v", string(overHTTP[[]byte](&site{t: t, cluster: s.Cluster}, "/v1/kv/env?raw")))
}

func (s *secured) mistakes(t *testing.T) {
	const badToken = "bad70ce2-0000-4000-8000-000000000000"
	other, now := testcert.NewCA(t), time.Now()
	expired := s.ca.IssueValid(now.Add(-2*time.Hour), now.Add(-time.Hour), "client.eu.consul")
	plain := sharedSite(t).cluster.Addrs()

	for name, tc := range map[string]struct {
		spoil func(*consul.Config)
		want  string
	}{
		"a wrong CA":             {func(c *consul.Config) { c.TLS.CAFile = other.File() }, "signed by unknown authority"},
		"an expired certificate": {func(c *consul.Config) { c.TLS = s.filesFor(expired) }, "expired at"},
		"another CA's client":    {func(c *consul.Config) { c.TLS = s.filesFor(other.Issue("client.eu.consul")) }, "refused.* certificate"},
		"no certificate":         {func(c *consul.Config) { c.Datacenter, c.TLS = "eu", credentials.TLS{CAFile: c.TLS.CAFile} }, "refused.* certificate"},
		"only a CA":              {func(c *consul.Config) { c.TLS = credentials.TLS{CAFile: c.TLS.CAFile} }, "TLS needs the datacenter"},
		"a wrong datacenter":     {func(c *consul.Config) { c.Datacenter = "us" }, "valid for server.eu.consul, not server.us.consul"},
		"an unknown datacenter":  {func(c *consul.Config) { c.Datacenter, c.TLS.ServerName = "us", "server.eu.consul" }, "No path to datacenter"},
		"a bad token":            {func(c *consul.Config) { c.Token = credentials.Token(badToken) }, "ACL not found"},
		"no token":               {func(c *consul.Config) { c.Token = nil }, "Permission denied"},
		// These two look like a server that is restarting, so they last until the timeout.
		"no TLS to a server with it": {func(c *consul.Config) { c.TLS, c.Client.Timeout = credentials.TLS{}, time.Second }, "TLS"},
		"TLS to a server without it": {func(c *consul.Config) { c.Client.Servers, c.Client.Timeout = plain, time.Second }, "TLS"},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			cfg := s.config()
			cfg.Client.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			tc.spoil(&cfg)
			start := time.Now()

			c, err := consul.New(cfg)
			if err == nil {
				_, err = c.Key(t.Context(), consul.KeyRequest{Key: "k"})
				require.NoError(t, c.Close())
			}

			require.Error(t, err)
			t.Log(err)
			assert.Less(t, time.Since(start), 3*time.Second)
			assert.Regexp(t, tc.want, err.Error())
			assert.NotRegexp(t, badToken+"|"+s.Token(), err.Error()+log.String())
		})
	}
}

func (s *secured) watchOutlivesItsCA(t *testing.T) {
	witness := &site{t: t, cluster: s.Cluster}
	renewing, forgotten := s.config(), connect(t, s.config())
	await := watchKey(t, connect(t, renewing), "ca")
	witness.put("/v1/kv/ca", []byte("old"), nil)
	await(holds("old"))

	s.ca = testcert.NewCA(t)
	now := time.Now()
	s.ca.IssueValid(now, now.Add(time.Hour), "client.eu.consul").Replace(renewing.TLS.CAFile, renewing.TLS.CertFile, renewing.TLS.KeyFile)
	s.ca.IssueValid(now, now.Add(time.Hour), "server.eu.consul").Replace(s.files.CAFile, s.files.CertFile, s.files.KeyFile)
	require.NoError(t, s.Servers()[0].Restart())
	require.NoError(t, s.Wait(t.Context()))
	witness.put("/v1/kv/ca", []byte("new"), nil)

	await(holds("new"))
	_, err := forgotten.Key(t.Context(), consul.KeyRequest{Key: "ca"})
	assert.ErrorContains(t, err, "unknown authority", "the old files are dead")
}
