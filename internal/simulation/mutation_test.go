package simulation

import (
	"bufio"
	"context"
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
)

var mutate = flag.Bool("mutate", false, "break the client in several ways, and expect the simulation to catch each")

func TestMutationsStillApply(t *testing.T) {
	overEach(t, func(t *testing.T, over transport) {
		for _, m := range wrongCode[over] {
			t.Run(m.name, func(t *testing.T) { overlay(t, m.file, m.old, m.new) })
		}
	})
}

func TestMutationsAreCaught(t *testing.T) {
	if !*mutate {
		t.Skip("run with -mutate; it runs the simulation once for each mutation")
	}
	unchanged := build(t)
	overEach(t, func(t *testing.T, over transport) {
		t.Run("no bug", func(t *testing.T) {
			t.Parallel()
			out, err := simulation(t.Context(), unchanged, "Contract|WritesAreHonest", over, enoughSchedules).CombinedOutput()
			require.NoError(t, err, "the client fails unchanged, so a mutant's failure would prove nothing:\n%.2000s", out)
		})
		for _, m := range wrongCode[over] {
			t.Run(m.name, func(t *testing.T) {
				t.Parallel()
				requireCaught(t, m.breaks, build(t, "-overlay", overlay(t, m.file, m.old, m.new)), over)
			})
		}
	})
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

// build compiles these tests, and returns the program.
func build(t *testing.T, flags ...string) string {
	program := filepath.Join(t.TempDir(), "simulation.exe")
	args := slices.Concat([]string{"test", "-c", "-vet=off", "-ldflags=-s -w", "-o", program}, flags)
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

// simulation runs tests in a process of its own.
func simulation(ctx context.Context, program, tests string, over transport, schedules int, flags ...string) *exec.Cmd {
	flags = append(flags, "-test.timeout=5m", fmt.Sprintf("-test.run=^Test(%s)$/%s", tests, over), fmt.Sprint("-schedules=", schedules))
	cmd := exec.CommandContext(ctx, program, flags...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // one runs on each core
	return cmd
}

// requireCaught stops the simulation as soon as it reports the breach.
func requireCaught(t *testing.T, breaks claim, program string, over transport) {
	const mostSchedules = 1000
	test := "Contract"
	if slices.Contains([]claim{atMostOnce, refusedIsTrue, abandonedIsLost, writesFinish}, breaks) {
		test = "WritesAreHonest"
	}
	ctx, stop := context.WithCancel(t.Context())
	cmd := simulation(ctx, program, test, over, mostSchedules, "-test.v", "-failures=50")
	defer func() {
		stop()
		_ = cmd.Wait() // a mutant is meant to fail
	}()
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())

	var others []string
	lines, isFailure := bufio.NewScanner(out), regexp.MustCompile(`broken: |^panic: |^fatal error: `)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		if strings.Contains(lines.Text(), fmt.Sprint("broken: ", breaks)) {
			return
		}
		if isFailure.Match(lines.Bytes()) && len(others) < 5 {
			others = append(others, lines.Text())
		}
	}
	require.NoError(t, lines.Err())
	t.Fatalf("the mutant survived %q\nother failures: %q", breaks, others)
}
