package nomad_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/nomad"
)

// setOnlyEnv hides whatever Nomad settings the person who runs the tests has.
func setOnlyEnv(t *testing.T, vars map[string]string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if name == "PUNCTUAL_SERVERS" || strings.HasPrefix(name, "NOMAD_") && name != "NOMAD_BIN" {
			t.Setenv(name, "")
		}
	}
	for name, value := range vars {
		t.Setenv(name, value)
	}
}

func TestConfigFromEnv(t *testing.T) {
	setOnlyEnv(t, map[string]string{
		"PUNCTUAL_SERVERS": "127.0.0.1:1, 127.0.0.2", "NOMAD_ADDR": "https://127.0.0.1:4646",
		"NOMAD_REGION": "eu\r", "NOMAD_NAMESPACE": "web", "NOMAD_TOKEN": "t0ken\r",
		"NOMAD_CACERT": "ca.pem", "NOMAD_CAPATH": "cas", "NOMAD_CLIENT_CERT": "cert.pem", "NOMAD_CLIENT_KEY": "key.pem",
		"NOMAD_TLS_SERVER_NAME": "server.us.nomad",
	})

	cfg, err := nomad.ConfigFromEnv()

	require.NoError(t, err)
	token, err := cfg.Token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "t0ken", string(token))
	cfg.Token = nil
	assert.Equal(t, nomad.Config{
		Client: client.Config{Servers: []string{"127.0.0.1:1", "127.0.0.2"}}, Region: "eu", Namespace: "web",
		TLS: credentials.TLS{CAFile: "ca.pem", CertFile: "cert.pem", KeyFile: "key.pem", ServerName: "server.us.nomad"},
	}, cfg)
}

func TestHalfAnEnvironmentIsAnError(t *testing.T) {
	setOnlyEnv(t, map[string]string{"NOMAD_ADDR": "http://127.0.0.1:4646"})
	cfg, err := nomad.ConfigFromEnv()
	require.NoError(t, err, "the program may still set the servers")
	_, err = nomad.New(cfg)
	require.ErrorContains(t, err, "PUNCTUAL_SERVERS")

	t.Setenv("NOMAD_CLIENT_CERT", "cert.pem")
	_, err = nomad.ConfigFromEnv()
	assert.ErrorContains(t, err, "NOMAD_CACERT is not set")
}

func TestPrintingAConfigOrAClientShowsNoToken(t *testing.T) {
	cfg := nomad.Config{Client: client.Config{Servers: []string{"127.0.0.1:1"}}, Region: "eu", Token: credentials.Token("t0ken")}
	c := connect(t, cfg)

	var out bytes.Buffer
	for _, value := range []any{cfg, &cfg, struct{ cfg nomad.Config }{cfg}, c, c.RPC()} {
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v\n", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
	}

	assert.Contains(t, out.String(), "Region:eu")
	assert.NotContains(t, out.String(), "t0ken")
}
