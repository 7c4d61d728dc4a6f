package compatibility

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// releases returns the commits in releases.txt.
func releases(t *testing.T) []string {
	text, err := os.ReadFile("releases.txt")
	require.NoError(t, err)
	var commits []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			require.Regexp(t, "^[0-9a-f]{40}$", line, "releases.txt needs one whole commit hash on each line")
			commits = append(commits, line)
		}
	}
	require.NotEmpty(t, commits, "releases.txt lists no release")
	return commits
}

// workingTree returns the directory of today's code.
func workingTree(t *testing.T) string {
	if testing.Short() {
		t.Skip("it compiles each release, which -short leaves out")
	}
	// Only child processes read the sources. Unless the test looks at them too,
	// go test reuses a cached pass after they change.
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && entry.Name() == ".git":
			err = fs.SkipDir
		case filepath.Ext(path) == ".go":
			_, err = os.Stat(path)
		}
		return err
	}))
	return root
}

// checkOut copies a commit's files from git history to a new directory.
func checkOut(t *testing.T, commit string) string {
	if _, err := exec.LookPath("git"); err != nil {
		skipOutsideCI(t, "git is not installed")
	}
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		skipOutsideCI(t, "this is not a git checkout, so the releases cannot be read")
	}
	if run(t, root, "git", "rev-parse", "--is-shallow-repository") == "true" &&
		run(t, root, "git", "rev-list", "--ignore-missing", "--max-count=1", commit) == "" {
		skipOutsideCI(t, "this clone is shallow and lacks release "+commit+": run git fetch --unshallow")
	}
	file := filepath.Join(t.TempDir(), "release.zip")
	run(t, root, "git", "archive", "--output", file, commit)
	archive, err := zip.OpenReader(file)
	require.NoError(t, err)
	defer archive.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	return dir
}

// edit replaces the one occurrence of a text in a file of a checked-out release.
func edit(t *testing.T, dir, file, from, to string) {
	path := filepath.Join(dir, file)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(text), from), "occurrences of %q in %s", from, file)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
}

func skipOutsideCI(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// run runs a command that must succeed, and returns its standard output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}
