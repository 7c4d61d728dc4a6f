package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/engine"
)

var (
	mutate   = flag.Bool("mutate", false, "break the client in several ways, and expect the simulation to catch each")
	decision = flag.Int("decision", -1, "which of the wrong decisions to run with; -mutate sets it")
)

func installWrongDecision() {
	if *decision >= 0 {
		engine.Decider = wrongDecisions[*decision].decide
	}
}

func TestMutationsStillApply(t *testing.T) {
	for _, m := range wrongCode {
		t.Run(m.name, func(t *testing.T) { overlay(t, m.file, m.old, m.new) })
	}
}

func TestMutationsAreCaught(t *testing.T) {
	if !*mutate {
		t.Skip("run with -mutate; it runs the simulation once for each mutation")
	}
	out, err := simulateApart(t, nil)
	require.NoError(t, err, "the client fails unchanged, so a mutant's failure would prove nothing:\n%.2000s", out)

	for i, m := range wrongDecisions {
		t.Run(m.name, func(t *testing.T) { requireCaught(t, m.breaks, nil, fmt.Sprint("-decision=", i)) })
	}
	for _, m := range wrongCode {
		t.Run(m.name, func(t *testing.T) { requireCaught(t, m.breaks, []string{"-overlay", overlay(t, m.file, m.old, m.new)}) })
	}
}

// overlay returns a file that has the go command build with a change, so that nothing in the repository changes.
func overlay(t *testing.T, file, old, replacement string) string {
	path, err := filepath.Abs(filepath.Join("..", "..", file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), old), "the mutation no longer applies to %s", file)

	mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replace, 0o600))
	return overlay
}

func requireCaught(t *testing.T, breaks claim, buildFlags []string, testFlags ...string) {
	out, _ := simulateApart(t, buildFlags, testFlags...) // a mutant is meant to fail
	if !strings.Contains(out, fmt.Sprint("broken: ", breaks)) {
		others := regexp.MustCompile(`broken: .*`).FindAllString(out, 5)
		t.Fatalf("the mutant survived %q\nother breaches: %q\noutput: %.1000s", breaks, others, out)
	}
}

// simulateApart runs the simulation in a process of its own, and returns what it printed.
func simulateApart(t *testing.T, buildFlags []string, testFlags ...string) (string, error) {
	args := slices.Concat([]string{"test"}, buildFlags,
		[]string{"-vet=off", "-count=1", "-timeout=2m", ".", "-run=^Test(Contract|WritesAreHonest)$", "-failures=10"}, testFlags)
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(out), err
}
