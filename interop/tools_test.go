package interop_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/child"
)

// binary finds a program by its variable, such as HAPROXY_BIN, or in the PATH. Without it the test is skipped, or fails in CI.
func binary(t *testing.T, name string) string {
	t.Helper()
	variable := strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_BIN"
	path, err := exec.LookPath(cmp.Or(os.Getenv(variable), name))
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("install %s, or set %s: %v", name, variable, err)
	}
	require.NoError(t, err, "CI must run %s", name)
	return path
}

// freeAddress returns an address on loopback that is the test's own.
func freeAddress(t *testing.T) string {
	t.Helper()
	ports, err := child.ReservePorts()
	require.NoError(t, err)
	t.Cleanup(ports.Release)
	port, err := ports.Take()
	require.NoError(t, err)
	return child.Loopback(port)
}

func writeFile(t *testing.T, dir, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// shortTempDir has a path that is short enough for a socket file, and no parent that keeps other users out.
func shortTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "punctual") //nolint:usetesting // t.TempDir has neither
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
