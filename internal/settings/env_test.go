package settings

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/credentials"
)

func TestAServerNameLosesItsPort(t *testing.T) {
	for text, want := range map[string]string{"server.dc1.consul:8501": "server.dc1.consul", "[::1]:8501": "::1", "::1": "::1", "name": "name"} {
		t.Setenv("TEST_TLS_SERVER_NAME", text)
		files, err := TLSFiles("TEST")
		require.NoError(t, err)
		assert.Equal(t, want, files.ServerName)
	}
}

func TestOnlyAnEmptyTokenFileGivesWayToTheVariable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	t.Setenv("CONSUL_HTTP_TOKEN_FILE", path)
	t.Setenv("CONSUL_HTTP_TOKEN", "from-variable")
	source, err := ConsulToken()
	require.NoError(t, err)
	_, err = source(t.Context())
	require.ErrorIs(t, err, os.ErrNotExist)

	for _, step := range [][2]string{{"", "from-variable"}, {" \r\n", "from-variable"}, {"from-file\n", "from-file"}, {"", "from-file"}} {
		require.NoError(t, os.WriteFile(path, []byte(step[0]), 0o600))
		token, err := source(t.Context())
		require.NoError(t, err)
		assert.Equal(t, step[1], string(token))
	}

	t.Setenv("CONSUL_HTTP_TOKEN", "")
	source, err = ConsulToken()
	require.NoError(t, err)
	_, err = source(t.Context())
	assert.ErrorIs(t, err, credentials.ErrNoToken, "with no token, lists would come back empty")
}

func TestAVariableThatCannotBeMeantIsNamed(t *testing.T) {
	t.Setenv("X_HTTP_SSL", "yes")
	_, err := TLSFromEnv("X", "X_ADDR")
	require.EqualError(t, err, `X_HTTP_SSL is "yes"; write true or false`)

	t.Setenv("X_TOKEN", "“s3cret”")
	_, err = TokenIn("X_TOKEN")
	assert.EqualError(t, err, "X_TOKEN: the token has curly quotes; type it without them")
}
