package consul_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/credentials"
)

// setOnlyEnv hides whatever Consul settings the person who runs the tests has.
func setOnlyEnv(t *testing.T, vars map[string]string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if name == "PUNCTUAL_SERVERS" || strings.HasPrefix(name, "CONSUL_") && name != "CONSUL_BIN" {
			t.Setenv(name, "")
		}
	}
	for name, value := range vars {
		t.Setenv(name, value)
	}
}

func tokenFile(t *testing.T, token string) string {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte(token+"\n"), 0o600))
	return path
}

func TestConfigFromEnv(t *testing.T) {
	setOnlyEnv(t, map[string]string{
		"PUNCTUAL_SERVERS": "127.0.0.1:1", "CONSUL_DATACENTER": "eu", "CONSUL_HTTP_SSL": "true",
		"CONSUL_CAPATH": "cas", "CONSUL_CLIENT_CERT": "cert.pem", "CONSUL_CLIENT_KEY": "key.pem", "CONSUL_TLS_SERVER_NAME": "name",
	})

	cfg, err := consul.ConfigFromEnv()

	require.NoError(t, err)
	assert.Equal(t, consul.Config{
		Client: client.Config{Servers: []string{"127.0.0.1:1"}}, Datacenter: "eu",
		TLS: credentials.TLS{CAFile: "cas", CertFile: "cert.pem", KeyFile: "key.pem", ServerName: "name"},
	}, cfg)

	t.Setenv("CONSUL_CAPATH", "")
	_, err = consul.ConfigFromEnv()
	assert.ErrorContains(t, err, "CONSUL_CACERT is not set")
}

func TestAnotherNamespaceOrPartitionIsRefused(t *testing.T) {
	for _, name := range []string{"CONSUL_NAMESPACE", "CONSUL_PARTITION"} {
		setOnlyEnv(t, map[string]string{name: "payments"})
		_, err := consul.ConfigFromEnv()
		assert.ErrorContains(t, err, name+` is "payments"`)

		t.Setenv(name, "Default ")
		_, err = consul.ConfigFromEnv()
		assert.NoError(t, err)
	}
}

func TestTokenFileWinsOverToken(t *testing.T) {
	for file, want := range map[string]string{"": "from-variable", tokenFile(t, "from-file"): "from-file"} {
		setOnlyEnv(t, map[string]string{"CONSUL_HTTP_TOKEN": "from-variable", "CONSUL_HTTP_TOKEN_FILE": file})
		cfg, err := consul.ConfigFromEnv()
		require.NoError(t, err)

		token, err := cfg.Token(t.Context())

		require.NoError(t, err)
		assert.Equal(t, want, string(token))
	}
}

func TestPrintingShowsNoToken(t *testing.T) {
	cfg := consul.Config{Client: client.Config{Servers: []string{"127.0.0.1:1"}}, Token: credentials.Token("t0ken")}
	c := connect(t, cfg)

	for _, value := range []any{cfg, c, c.RPC(), consul.KeyRequest{Scope: consul.Scope{Token: "t0ken"}}} {
		assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v", value), "t0ken")
	}
}
