package settings

import (
	"context"
	"crypto/tls"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/query"
)

var (
	product = Product{Domain: "nomad", RegionTerm: "region", MutualOnly: true}
	servers = []string{"127.0.0.1:1"}
)

func filesFor(t *testing.T, names ...string) credentials.TLS {
	ca := testcert.NewCA(t)
	cert, key := ca.Issue(names...).Files()
	return credentials.TLS{CAFile: ca.File(), CertFile: cert, KeyFile: key}
}

func TestRegionAndServerNameUnderTLS(t *testing.T) {
	for name, tc := range map[string]struct {
		own                        []string
		region, serverName         string
		wantRegion, wantServerName string
	}{
		"from a client's certificate": {own: []string{"client.eu.nomad"}, wantRegion: "eu", wantServerName: "server.eu.nomad"},
		"from a later name":           {own: []string{"localhost", "server.eu.nomad", "client.eu.nomad"}, wantRegion: "eu", wantServerName: "server.eu.nomad"},
		"the common name decides":     {own: []string{"server.eu.nomad", "server.global.nomad"}, wantRegion: "eu", wantServerName: "server.eu.nomad"},
		"a given region wins":         {own: []string{"client.eu.nomad"}, region: "us", wantRegion: "us", wantServerName: "server.us.nomad"},
		"through another region":      {own: []string{"client.eu.nomad"}, region: "us", serverName: "server.eu.nomad", wantRegion: "us", wantServerName: "server.eu.nomad"},
		"left to the servers":         {own: []string{"me"}, serverName: "rpc.example", wantServerName: "rpc.example"},
	} {
		t.Run(name, func(t *testing.T) {
			files := filesFor(t, tc.own...)
			files.ServerName = tc.serverName

			cfg, err := product.ClientConfig(client.Config{Servers: servers}, tc.region, nil, files)

			require.NoError(t, err)
			tlsConfig, err := cfg.TLS()
			require.NoError(t, err)
			assert.Equal(t, tc.wantServerName, tlsConfig.ServerName)
			id, err := cfg.Identity(t.Context())
			require.NoError(t, err)
			assert.Equal(t, tc.wantRegion, id.Region)
		})
	}
}

func TestMistakesAreRefused(t *testing.T) {
	plain := client.Config{Servers: servers}
	own := client.Config{
		Servers:  servers,
		TLS:      func() (*tls.Config, error) { return &tls.Config{}, nil },
		Identity: func(context.Context) (query.Identity, error) { return query.Identity{}, nil },
	}
	for name, tc := range map[string]struct {
		cfg   client.Config
		token credentials.TokenSource
		files credentials.TLS
		want  string
	}{
		"no servers":          {want: "PUNCTUAL_SERVERS"},
		"two tokens":          {cfg: own, token: credentials.Token("t"), want: "both Config.Token and"},
		"two TLS set-ups":     {cfg: own, files: filesFor(t, "client.eu.nomad"), want: "both Config.TLS and"},
		"only a server name":  {cfg: plain, files: credentials.TLS{ServerName: "s"}, want: "without a CA file"},
		"only a CA":           {cfg: plain, files: credentials.TLS{CAFile: testcert.NewCA(t).File()}, want: "without a client certificate"},
		"no region anywhere":  {cfg: plain, files: filesFor(t, "client.eu.consul", "client.*.nomad"), want: "TLS needs the region"},
		"an ambiguous region": {cfg: plain, files: filesFor(t, "me", "client.eu.nomad", "client.us.nomad"), want: "TLS needs the region"},
	} {
		_, err := product.ClientConfig(tc.cfg, "", tc.token, tc.files)
		assert.ErrorContains(t, err, tc.want, name)
	}
}

func TestIdentity(t *testing.T) {
	own := func(context.Context) (query.Identity, error) { return query.Identity{Token: "own"}, nil }
	id, err := identity(own, "eu", nil)(t.Context())
	require.NoError(t, err)
	assert.Equal(t, query.Identity{Token: "own", Region: "eu"}, id)

	id, err = identity(nil, "", credentials.Token("given"))(t.Context())
	require.NoError(t, err)
	assert.Equal(t, query.Identity{Token: "given"}, id)

	sealed := errors.New("sealed")
	_, err = identity(nil, "", func(context.Context) (credentials.Secret, error) { return "", sealed })(t.Context())
	assert.ErrorIs(t, err, sealed)
}

func TestAnySignOfTLSWithoutACAIsAnError(t *testing.T) {
	for name, value := range map[string]string{
		"X_CLIENT_CERT": "cert.pem", "X_CLIENT_KEY": "key.pem", "X_TLS_SERVER_NAME": "s",
		"X_HTTP_SSL": "true", "X_ADDR": "HTTPS://127.0.0.1:4646",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			_, err := TLSFromEnv("X", "X_ADDR")
			assert.ErrorContains(t, err, name)
		})
	}

	t.Setenv("X_HTTP_SSL", "false")
	t.Setenv("X_ADDR", "http://127.0.0.1:4646")
	files, err := TLSFromEnv("X", "X_ADDR")
	require.NoError(t, err)
	assert.Zero(t, files)
}

func TestServersAsTypedAreAcceptedOrQuoted(t *testing.T) {
	for value, wantErr := range map[string]string{
		`"127.0.0.1:1, LocalHost"`: "", "[::1] [127.0.0.1]:1": "",
		"[127.0.0.1:1, 127.0.0.2:1]": `"[127.0.0.1:1"`, `"a","b"`: "", "127.0.0.1:1/": "", "HTTP://127.0.0.1:1": "URL",
	} {
		t.Setenv("PUNCTUAL_SERVERS", value)
		c, err := client.New(client.Config{Servers: ServersFromEnv()})
		if wantErr != "" {
			assert.ErrorContains(t, err, wantErr)
		} else if assert.NoError(t, err) {
			assert.NoError(t, c.Close())
		}
	}
}

func TestServersFromEnv(t *testing.T) {
	t.Setenv("PUNCTUAL_SERVERS", "a:1, b\t[::1]:2,\r")
	assert.Equal(t, []string{"a:1", "b", "[::1]:2"}, ServersFromEnv())
}
