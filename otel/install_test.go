package otel_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var install = flag.Bool("install", false, "install the module from a local git URL, which builds all its dependencies again")

// Outside the checkout, the replace directive in go.mod does not apply.
func TestTheModuleInstallsFromGit(t *testing.T) {
	if !*install {
		t.Skip("it needs -install")
	}
	const root = "github.com/punctual/punctual"
	if exec.Command("git", "cat-file", "-e", "d1fb619^{commit}").Run() != nil && os.Getenv("CI") == "" {
		t.Skip("it needs git, and a clone with the whole history")
	}
	var env []string
	run := func(dir string, command ...string) string {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", cmd, out)
		return strings.TrimSpace(string(out))
	}
	origin, user := t.TempDir(), t.TempDir()
	run(origin, "git", "init", "--quiet", "--bare", "--initial-branch=main")
	run("..", "git", "push", "--quiet", origin, "HEAD:refs/heads/main")

	required := run(".", "go", "list", "-m", "-f", "{{.Version}}", root)

	// Dependencies come from the local module cache, so nothing uses the network.
	run(".", "go", "mod", "download")
	env = []string{
		"GOPROXY=file://" + filepath.Join(run(".", "go", "env", "GOMODCACHE"), "cache", "download"),
		"GOPRIVATE=" + root, "GONOPROXY=" + root, "GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local",
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + root,
	}
	program := `package main; import ("` + root + `/client"; "` + root + `/otel"); func main() { print(otel.Hooks(client.Hooks{}).Call != nil) }`
	require.NoError(t, os.WriteFile(filepath.Join(user, "main.go"), []byte(program), 0o600))
	run(user, "go", "mod", "init", "example.com/outside")
	run(user, "go", "get", root+"/otel")

	require.Equal(t, "true", run(user, "go", "run", "."))

	// go get would quietly raise a version that lacks a package which this module imports.
	require.Equal(t, required, run(user, "go", "list", "-m", "-f", "{{.Version}}", root))
}
