package compatibility

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

const module = "github.com/punctual/punctual"

func TestTheAPIOfEachReleaseIsKept(t *testing.T) {
	tree, apidiff := workingTree(t), os.Getenv("APIDIFF_BIN")
	if apidiff == "" {
		skipOutsideCI(t, "set APIDIFF_BIN to golang.org/x/exp/cmd/apidiff to compare the API with the releases")
	}
	export := func(t *testing.T, dir string) string {
		file := filepath.Join(t.TempDir(), "api")
		run(t, dir, apidiff, "-m", "-w", file, module)
		return file
	}
	today := export(t, tree)
	// apidiff exits with 0 whatever it finds, so its output is the verdict.
	incompatibilities := func(t *testing.T, release string) string {
		return run(t, tree, apidiff, "-m", "-incompatible", export(t, release), today)
	}

	for _, commit := range releases(t) {
		t.Run(commit[:7], func(t *testing.T) {
			assert.Empty(t, incompatibilities(t, checkOut(t, commit)))
		})
	}

	t.Run("control: a release with a function and a field that today lacks", func(t *testing.T) {
		release := checkOut(t, releases(t)[0])
		edit(t, release, "server/refuse.go", "type refusal ", "func Gone() {}\n\ntype refusal ")
		edit(t, release, "client/hooks.go", "type MoveEvent struct {", "type MoveEvent struct {\nGone int")

		found := incompatibilities(t, release)

		assert.Contains(t, found, "server.Gone: removed")
		assert.Contains(t, found, "client.MoveEvent.Gone: removed")
	})
}
