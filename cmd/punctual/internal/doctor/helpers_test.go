package doctor

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/testcert"
)

const (
	nomadToken  = "aaaaaaaa-0000-4000-8000-00000000000a"
	consulToken = "cccccccc-0000-4000-8000-00000000000c"
	day         = 24 * time.Hour
	// patient is the timeout on the real clock, where no test should meet it.
	patient = 10 * time.Second
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if (strings.HasPrefix(name, "NOMAD_") || strings.HasPrefix(name, "CONSUL_")) && !strings.HasSuffix(name, "_BIN") {
			os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

// examine also checks what must hold of every report.
func examine(t *testing.T, config Config) *Report {
	t.Helper()
	report, err := Run(t.Context(), config)
	require.NoError(t, err)
	encoded, err := json.Marshal(report)
	require.NoError(t, err)
	for _, secret := range []string{nomadToken, consulToken, os.Getenv("NOMAD_TOKEN"), os.Getenv("CONSUL_HTTP_TOKEN"), "\x1b", `\u001b`} {
		if secret != "" {
			assert.NotContains(t, report.String()+string(encoded), secret)
		}
	}
	allPass := true
	for _, row := range report.Servers {
		allPass = allPass && row.OK
		assert.Equal(t, row.Problem == nil, row.OK)
	}
	assert.Equal(t, allPass, report.OK)
	return report
}

func rowsOf(t *testing.T, servers ...string) []*Row {
	t.Helper()
	rows := examine(t, Config{Servers: servers, Timeout: patient}).Servers
	require.Len(t, rows, len(servers))
	return rows
}

func assertFails(t *testing.T, row *Row, step, cause, fix string) {
	t.Helper()
	if assert.NotNil(t, row.Problem, "%s passed", row.Server) {
		assert.Equal(t, step, row.Problem.Step, "%s: %v", row.Server, row.Problem)
		assert.Contains(t, row.Problem.Cause, cause, row.Server)
		assert.Contains(t, row.Problem.Fix, fix, row.Server)
	}
}

func assertPolled(t *testing.T, row *Row, product, protocol, token string) {
	t.Helper()
	assert.Nil(t, row.Problem, row.Server)
	assert.Equal(t, []string{product, protocol, token}, []string{row.Product, row.Protocol, row.Token})
	assert.NotEmpty(t, row.Leader)
	assert.NotEmpty(t, row.Poll)
}

func setTLS(t *testing.T, prefix string, ca *testcert.CA, leaf *testcert.Leaf) {
	t.Setenv(prefix+"_CACERT", ca.File())
	if leaf != nil {
		cert, key := leaf.Files()
		t.Setenv(prefix+"_CLIENT_CERT", cert)
		t.Setenv(prefix+"_CLIENT_KEY", key)
	}
}

// issue returns a certificate with that many whole days left.
func issue(ca *testcert.CA, days int, names ...string) *testcert.Leaf {
	return ca.IssueValid(time.Now().Add(-100*day), time.Now().Add(time.Duration(days)*day+time.Hour), names...)
}

func resolveTo(hosts ...string) func(context.Context, string) ([]string, error) {
	return func(context.Context, string) ([]string, error) { return hosts, nil }
}
