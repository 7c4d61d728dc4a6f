//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

// beMainVariable makes the test binary the program itself.
const beMainVariable = "PUNCTUAL_LOAD_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(beMainVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestOnlyThePlainClientSeesKills(t *testing.T) {
	flags := strings.Fields("-duration 15s -max-wait 5s -kill-every 3s -control 7s -pollers 150 -servers 3 -p99 10s -json -nomad")
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(flags, localcluster.Binary(t, localcluster.Nomad))...)
	var log bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), beMainVariable+"=1"), &log

	output, err := cmd.Output()

	require.NoError(t, err, "%s\n%s", &log, output)
	var got struct {
		Errors, Early, Interrupted int
		Plain                      struct {
			Errors    int
			Neighbour struct{ Refused int }
		}
	}
	require.NoError(t, json.Unmarshal(output, &got))
	assert.Zero(t, got.Errors)
	assert.Zero(t, got.Early)
	assert.Positive(t, got.Interrupted)
	assert.Positive(t, got.Plain.Neighbour.Refused)
	assert.Positive(t, got.Plain.Errors)
}
