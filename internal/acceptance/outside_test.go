package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/punctual/punctual"

// This catches what only works in the checkout: a replace directive, a file that
// was never committed, a type of an internal package in the API.
// It compiles, and so does not run beside the tests that watch the clock.
func TestAnotherModuleCanRequireThisOneAndPoll(t *testing.T) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil && os.Getenv("CI") == "" {
		t.Skip("not in a git checkout, so there is no commit to require")
	}
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("git is not installed")
	}
	var env []string
	run := func(dir string, command ...string) string {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		var stderr strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
		out, err := cmd.Output()
		require.NoError(t, err, "%s\n%s", cmd, &stderr)
		return strings.TrimSpace(string(out))
	}

	// Publish HEAD's files as a release with no history, as Go cannot fetch from a shallow clone.
	origin := t.TempDir()
	run(root, "git", "clone", "--quiet", "--bare", "--no-tags", root, origin)
	release := run(root, "git", "--git-dir", origin, "-c", "user.name=test", "-c", "user.email=test@example.com",
		"commit-tree", "--no-gpg-sign", "-m", "release", "HEAD^{tree}")
	run(root, "git", "--git-dir", origin, "update-ref", "refs/tags/v0.0.1", release)

	// Dependencies come from the local module cache, so nothing uses the network.
	env = []string{
		"GOPROXY=" + fileURL(filepath.Join(run(root, "go", "env", "GOMODCACHE"), "cache", "download")),
		"GOPRIVATE=" + module, "GONOPROXY=" + module, "GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local",
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-mod=mod -modcacherw",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(origin) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	user := t.TempDir()
	require.NoError(t, os.CopyFS(user, os.DirFS("testdata/outside")))
	run(user, "go", "mod", "init", "example.com/outside")
	run(user, "go", "get", module+"@v0.0.1")

	assert.Equal(t, "at the deadline: index 1\nafter a write: index 2", run(user, "go", "run", "."))
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }
