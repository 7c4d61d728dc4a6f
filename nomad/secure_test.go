package nomad_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// secured is a real server in the region "eu", with mutual TLS and ACLs.
type secured struct {
	*localcluster.Cluster
	ca    *testcert.CA
	files credentials.TLS // the server's own
}

func TestSecuredCluster(t *testing.T) {
	s := &secured{ca: testcert.NewCA(t)}
	s.files = s.filesFor(s.ca.Issue("server.eu.nomad"))
	s.Cluster = localcluster.ForTest(t, localcluster.Config{
		Region: "eu", ACL: true, TLS: &localcluster.TLSFiles{CA: s.files.CAFile, Cert: s.files.CertFile, Key: s.files.KeyFile},
	})

	t.Run("the environment is enough", s.environmentIsEnough)
	t.Run("each mistake has its own message", s.mistakes)
	t.Run("a token for one namespace", s.oneNamespace)
	t.Run("a watch outlives its token", s.watchOutlivesItsToken)
	t.Run("a watch outlives its CA", s.watchOutlivesItsCA) // last, as it replaces the CA
}

func (s *secured) filesFor(leaf *testcert.Leaf) credentials.TLS {
	cert, key := leaf.Files()
	return credentials.TLS{CAFile: s.ca.File(), CertFile: cert, KeyFile: key}
}

func (s *secured) config() nomad.Config {
	return nomad.Config{
		Client: client.Config{Servers: s.Addrs()},
		Token:  credentials.Token(s.Token()),
		TLS:    s.filesFor(s.ca.Issue("client.eu.nomad")),
	}
}

// newToken returns a token that may list the jobs of the default namespace, and a way to revoke it.
func (s *secured) newToken(t *testing.T) (secret string, revoke func()) {
	policy := map[string]string{"Name": "list", "Rules": `namespace "default" { capabilities = ["list-jobs"] }`}
	require.NoError(t, s.API(t.Context(), http.MethodPut, "/v1/acl/policy/list", policy, nil))
	var token struct{ AccessorID, SecretID string }
	require.NoError(t, s.API(t.Context(), http.MethodPut, "/v1/acl/token", map[string]any{"Type": "client", "Policies": []string{"list"}}, &token))
	return token.SecretID, func() {
		require.NoError(t, s.API(t.Context(), http.MethodDelete, "/v1/acl/token/"+token.AccessorID, nil, nil))
	}
}

func (s *secured) addJob(t *testing.T, namespace, id string) {
	job := map[string]any{"ID": id, "Namespace": namespace, "Datacenters": []string{"dc1"}, "TaskGroups": []any{
		map[string]any{"Name": "g", "Tasks": []any{map[string]any{"Name": "t", "Driver": "exec"}}},
	}}
	require.NoError(t, s.API(t.Context(), http.MethodPut, "/v1/jobs", map[string]any{"Job": job}, nil))
}

// jobsOf starts a watch. The function that it returns waits for a job, and gives
// the errors that came before it.
func jobsOf(t *testing.T, c *nomad.Client) (await func(id string) error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull2(c.WatchJobs(ctx, nomad.ListRequest{}))
	t.Cleanup(func() { cancel(); stop() })
	return func(id string) (errs error) {
		for {
			update, err, ok := next()
			require.True(t, ok, "the watch ended before %q: %v", id, errs)
			if err != nil {
				errs = errors.Join(errs, err)
				continue
			}
			for _, job := range update.Reply.Jobs {
				if job.ID == id {
					return errs
				}
			}
		}
	}
}

func (s *secured) environmentIsEnough(t *testing.T) {
	files := s.config().TLS
	setOnlyEnv(t, map[string]string{
		"PUNCTUAL_SERVERS": s.Addrs()[0], "NOMAD_TOKEN": s.Token(),
		"NOMAD_CACERT": files.CAFile, "NOMAD_CLIENT_CERT": files.CertFile, "NOMAD_CLIENT_KEY": files.KeyFile,
	})
	s.addJob(t, "default", "first")
	cfg, err := nomad.ConfigFromEnv()
	require.NoError(t, err)

	assert.NoError(t, jobsOf(t, connect(t, cfg))("first"))
}

func (s *secured) mistakes(t *testing.T) {
	other, now, badToken := testcert.NewCA(t), time.Now(), uuid()
	expired := s.ca.IssueValid(now.Add(-2*time.Hour), now.Add(-time.Hour), "client.eu.nomad")
	plain := sharedSite(t).cluster.Addrs()

	for name, tc := range map[string]struct {
		spoil func(*nomad.Config)
		want  string
	}{
		"a wrong CA":             {func(c *nomad.Config) { c.TLS.CAFile = other.File() }, "signed by unknown authority"},
		"an expired certificate": {func(c *nomad.Config) { c.TLS = s.filesFor(expired) }, "expired at"},
		"another CA's client":    {func(c *nomad.Config) { c.TLS = s.filesFor(other.Issue("client.eu.nomad")) }, "refused.* certificate"},
		"the CLI's certificate":  {func(c *nomad.Config) { c.TLS = s.filesFor(s.ca.Issue("cli.eu.nomad")) }, "refused.* certificate"},
		"a wrong region":         {func(c *nomad.Config) { c.Region = "us" }, "valid for server.eu.nomad, not server.us.nomad"},
		"an unknown region":      {func(c *nomad.Config) { c.Region, c.TLS.ServerName = "us", "server.eu.nomad" }, "No path to region"},
		"a bad token":            {func(c *nomad.Config) { c.Token = credentials.Token(badToken) }, "Permission denied|ACL token not found"},
		"no token":               {func(c *nomad.Config) { c.Token = nil }, "Permission denied"},
		"no token file":          {func(c *nomad.Config) { c.Token = credentials.TokenFile(filepath.Join(t.TempDir(), "none")) }, "token file"},
		// These two look like a server that is restarting, so they last until the timeout.
		"no TLS to a server with it": {func(c *nomad.Config) { c.TLS, c.Client.Timeout = credentials.TLS{}, time.Second }, "TLS"},
		"TLS to a server without it": {func(c *nomad.Config) { c.Client.Servers, c.Client.Timeout = plain, time.Second }, "TLS"},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			cfg := s.config()
			cfg.Client.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			tc.spoil(&cfg)
			start := time.Now()

			c, err := nomad.New(cfg)
			if err == nil {
				_, err = c.Jobs(t.Context(), nomad.ListRequest{})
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

func (s *secured) oneNamespace(t *testing.T) {
	require.NoError(t, s.API(t.Context(), http.MethodPut, "/v1/namespace/other", map[string]string{"Name": "other"}, nil))
	s.addJob(t, "default", "mine")
	s.addJob(t, "other", "theirs")
	cfg := s.config()
	secret, _ := s.newToken(t)
	cfg.Token = credentials.Token(secret)
	c := connect(t, cfg)

	_, err := c.Jobs(t.Context(), nomad.ListRequest{Scope: nomad.Scope{Namespace: "other"}})
	require.ErrorIs(t, err, rpc.ErrPermissionDenied)
	var failure *rpc.Error
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, 1, failure.Attempts)

	all, err := c.Jobs(t.Context(), nomad.ListRequest{Scope: nomad.Scope{Namespace: nomad.AllNamespaces}})
	require.NoError(t, err)
	var ids []string
	for _, job := range all.Jobs {
		ids = append(ids, job.ID)
	}
	assert.Contains(t, ids, "mine")
	assert.NotContains(t, ids, "theirs")
}

func (s *secured) watchOutlivesItsToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	old, revoke := s.newToken(t)
	require.NoError(t, os.WriteFile(path, []byte(old+"\n"), 0o600))
	fromFile, fixed := s.config(), s.config()
	fromFile.Token, fixed.Token = credentials.TokenFile(path), credentials.Token(old)
	await := jobsOf(t, connect(t, fromFile))
	s.addJob(t, "default", "before")
	require.NoError(t, await("before"))

	renewed, _ := s.newToken(t)
	require.NoError(t, os.WriteFile(path, []byte(renewed+"\n"), 0o600))
	revoke()

	for _, id := range []string{"after", "later"} {
		s.addJob(t, "default", id)
		assert.NoError(t, await(id))
	}
	_, err := connect(t, fixed).Jobs(t.Context(), nomad.ListRequest{})
	assert.ErrorIs(t, err, rpc.ErrPermissionDenied, "the old token is dead")
}

func (s *secured) watchOutlivesItsCA(t *testing.T) {
	renewing, forgotten := s.config(), connect(t, s.config())
	await := jobsOf(t, connect(t, renewing))
	s.addJob(t, "default", "old-ca")
	require.NoError(t, await("old-ca"))

	s.ca = testcert.NewCA(t)
	now := time.Now()
	s.ca.IssueValid(now, now.Add(time.Hour), "client.eu.nomad").Replace(renewing.TLS.CAFile, renewing.TLS.CertFile, renewing.TLS.KeyFile)
	s.ca.IssueValid(now, now.Add(time.Hour), "server.eu.nomad").Replace(s.files.CAFile, s.files.CertFile, s.files.KeyFile)
	require.NoError(t, s.Servers()[0].Restart())
	require.NoError(t, s.Wait(t.Context()))
	s.addJob(t, "default", "new-ca")

	if err := await("new-ca"); err != nil {
		assert.ErrorIs(t, err, rpc.ErrUnavailable, "a slow restart is an outage")
	}
	_, err := forgotten.Jobs(t.Context(), nomad.ListRequest{})
	assert.ErrorContains(t, err, "unknown authority", "the old files are dead")
}
