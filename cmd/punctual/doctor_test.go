package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
)

func doctorSays(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = run(t.Context(), append([]string{"doctor"}, args...), &out, &errs)
	return code, out.String(), errs.String()
}

func clearDoctorVariables(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "NOMAD_") || strings.HasPrefix(name, "CONSUL_") || name == "PUNCTUAL_SERVERS" {
			t.Setenv(name, "")
		}
	}
}

func TestDoctorPassesOnlyIfEveryServerDoes(t *testing.T) {
	clearDoctorVariables(t)
	cluster := clustertest.New(t, clustertest.Config{TCP: true})
	dead := cluster.Followers()[0]
	cluster.Kill(dead)
	t.Setenv("PUNCTUAL_SERVERS", cluster.Leader()+","+dead)

	code, stdout, _ := doctorSays(t, "-timeout", "10s", "-servers", cluster.Leader(), "-product", "Nomad")
	assert.Equal(t, exitOK, code)
	assert.Regexp(t, `(?s)^SERVER .* POLL\n\S+ +- +\S+ ms +off +Nomad RPC .*\n1 of 1 passed.\n$`, stdout)

	code, stdout, _ = doctorSays(t, "-timeout", "10s")
	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stdout, "\n"+dead+"\n  Problem: the connection was refused")
	assert.Contains(t, stdout, "1 of 2 passed.")

	code, stdout, _ = doctorSays(t, "-timeout", "10s", "-json")
	assert.Equal(t, exitFailure, code)
	var report struct {
		OK      bool
		Servers []map[string]any
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	assert.False(t, report.OK)
	assert.Subset(t, report.Servers[0], map[string]any{"ok": true, "tls": false, "product": "Nomad", "protocol": "RPC", "leader": cluster.Leader()})
	assert.Subset(t, report.Servers[1]["problem"], map[string]any{"step": "tcp"})
}

func TestDoctorRefusesBadArguments(t *testing.T) {
	clearDoctorVariables(t)
	t.Setenv("NOMAD_ADDR", "http://127.0.0.1:1")
	t.Setenv("NOMAD_TOKEN", "s3cret")
	for args, want := range map[string]string{
		"":                                     "no servers",
		"-servers 127.0.0.1:1 -timeout 5":      "write 5s for seconds",
		"-servers 127.0.0.1:s3cret":            "the port is not a number",
		"-servers http://u:hunter2@127.0.0.1":  "no user name",
		"-servers http://127.0.0.1/?t=hunter2": "no query",
		"-servers ftp://127.0.0.1":             "not http or https",
		"-servers 127.0.0.1:1 hunter2":         "not a flag",
		"-servers 127.0.0.1:1 -product vault":  "not nomad or consul",
		"-servers 127.0.0.1:1 -timeout 0":      "-timeout is 0s",
		"-token=hunter2":                       "not defined: -token",
	} {
		code, stdout, stderr := doctorSays(t, strings.Fields(args)...)
		assert.Equal(t, exitUsage, code, args)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, want)
		assert.NotRegexp(t, "s3cret|hunter2", stderr)
	}

	code, stdout, _ := doctorSays(t, "-h")
	assert.Equal(t, exitOK, code)
	assert.Contains(t, stdout, "-json")
}
