//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/observe"
)

// beMainVariable makes the test binary the program itself, and so its servers too.
const beMainVariable = "PUNCTUAL_STRESS_TEST_MAIN"

const (
	exitFailed   = 1
	exitBadFlags = 2
)

func TestMain(m *testing.M) {
	if os.Getenv(beMainVariable) != "" {
		main()
		return
	}
	parallel := "4" // a run mostly waits, so the default of one to a core is too few
	if observe.UnderRaceDetector() {
		parallel = "1" // there it needs the cores
	}
	_ = flag.Set("test.parallel", parallel)
	goleak.VerifyTestMain(m)
}

type program struct {
	*exec.Cmd
	t       *testing.T
	stdout  bytes.Buffer
	logPath string
	tempDir string
}

func start(t *testing.T, flags string, more ...string) *program {
	p := &program{t: t, logPath: filepath.Join(t.TempDir(), "log"), tempDir: t.TempDir()}
	log, err := os.Create(p.logPath)
	require.NoError(t, err)
	defer log.Close()
	p.Cmd = exec.CommandContext(t.Context(), os.Args[0], append(strings.Fields(flags), more...)...)
	p.Env = append(os.Environ(), beMainVariable+"=1", "TMPDIR="+p.tempDir, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p.Stdout, p.Stderr = &p.stdout, log
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		p.exitCode()
		if t.Failed() {
			t.Logf("stderr:\n%s\nstdout:\n%s", p.log(), &p.stdout)
		}
	})
	return p
}

func (p *program) log() string {
	text, err := os.ReadFile(p.logPath)
	assert.NoError(p.t, err)
	return string(text)
}

func (p *program) awaitLog(text string) {
	require.Eventually(p.t, func() bool { return strings.Contains(p.log(), text) }, time.Minute, 20*time.Millisecond, "no %q", text)
}

func (p *program) exitCode() int {
	_ = p.Wait() // the exit code says it all
	return p.ProcessState.ExitCode()
}

// numbers returns the numeric fields of the one JSON object that the program printed.
func (p *program) numbers() map[string]float64 {
	var object map[string]any
	require.NoError(p.t, json.Unmarshal(p.stdout.Bytes(), &object))
	numbers := map[string]float64{}
	for name, value := range object {
		if n, ok := value.(float64); ok {
			numbers[name] = n
		}
	}
	return numbers
}

// listening counts the program's servers whose ports are open, as a frozen server's is.
func (p *program) listening() (n int) {
	for addr := range strings.SplitSeq(regexp.MustCompile(`servers="?(127[\d.:,]+)`).FindStringSubmatch(p.log())[1], ",") {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			n++
		}
	}
	return n
}

func overRPCAndHTTP(t *testing.T, test func(t *testing.T, transport string)) {
	t.Parallel()
	for name, flag := range map[string]string{"RPC": "-http=false", "HTTP": "-http"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, flag)
		})
	}
}

func TestShortRunPasses(t *testing.T) {
	overRPCAndHTTP(t, func(t *testing.T, transport string) {
		p := start(t, "-duration 6s -pollers 200 -json", transport)

		require.Zero(t, p.exitCode())
		got := p.numbers()
		for _, name := range []string{"polls", "changed", "interrupted", "kills", "late_p50_ms", "late_p99_ms", "late_max_ms"} {
			assert.Positive(t, got[name], name)
		}
		assert.Subset(t, got, map[string]float64{"errors": 0, "early": 0, "missed": 0, "wrong": 0, "late": 0})
		left, err := os.ReadDir(p.tempDir)
		require.NoError(t, err)
		assert.Empty(t, left, "temporary files")
	})
}

func TestNaiveRunFailsByBeingLate(t *testing.T) {
	overRPCAndHTTP(t, func(t *testing.T, transport string) {
		p := start(t, "-duration 6s -pollers 200 -json -naive", transport)

		require.Equal(t, exitFailed, p.exitCode())
		got := p.numbers()
		assert.Positive(t, got["late"])
		assert.Subset(t, got, map[string]float64{"errors": 0, "early": 0, "missed": 0, "wrong": 0})
	})
}

func TestRunWithFreezesPasses(t *testing.T) {
	t.Parallel()
	p := start(t, "-duration 6s -pollers 200 -json -faults freeze")

	require.Zero(t, p.exitCode())
	assert.Subset(t, p.numbers(), map[string]float64{"kills": 0})
	assert.Greater(t, p.numbers()["late_max_ms"], 500.0, "a poll that falls due on a frozen server waits for KeepAlive")
}

func TestRunWithSickServersPasses(t *testing.T) {
	overRPCAndHTTP(t, func(t *testing.T, transport string) {
		// Each sickness lasts 9 s, so a client that stayed on either server would pass the tolerance.
		p := start(t, "-duration 16s -kill-every 500ms -max-wait 2s -pollers 200 -json -faults sick -tolerance 3s", transport)

		require.Zero(t, p.exitCode())
		assert.Regexp(t, "(?s)hangs calls.*fails calls", p.log())
		assert.Greater(t, p.numbers()["late_max_ms"], 1500.0, "a poll that falls due on a server that hangs waits for 2 s")
	})
}

func TestRunOnNomadSurvivesAFrozenLeader(t *testing.T) {
	overRPCAndHTTP(t, func(t *testing.T, transport string) {
		p := start(t, "-duration 18s -max-wait 4s -kill-every 1s -pollers 100 -servers 3 -faults kill,freeze -json", transport,
			"-nomad", localcluster.Binary(t, localcluster.Nomad))

		require.Zero(t, p.exitCode())
		for _, name := range []string{"kills", "leader_freezes", "leaderless_ms", "failover_writes"} {
			assert.Positive(t, p.numbers()[name], name)
		}
	})
}

func TestCtrlCPrintsTheSummary(t *testing.T) {
	t.Parallel()
	p := start(t, "-duration 1h -pollers 20 -max-wait 200ms -kill-every 500ms")
	p.awaitLog("killed")

	require.NoError(t, p.Process.Signal(os.Interrupt))

	assert.Contains(t, []int{0, exitFailed}, p.exitCode())
	assert.Regexp(t, `(?s)\npolls +[1-9].*lateness.*\n(PASS|FAIL)`, p.stdout.String())
	assert.Zero(t, p.listening())
}

func TestSIGKILLLeavesNoServerEvenIfFrozen(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"own", "nomad"} {
		t.Run(name, func(t *testing.T) {
			var more []string
			if name == "nomad" {
				more = []string{"-nomad", localcluster.Binary(t, localcluster.Nomad)}
			}
			p := start(t, "-duration 1h -pollers 5 -servers 3 -kill-every 200ms -faults freeze", more...)
			p.awaitLog("froze")
			require.Equal(t, 3, p.listening())

			require.NoError(t, p.Process.Kill())

			assert.Eventually(t, func() bool { return p.listening() == 0 }, 10*time.Second, 20*time.Millisecond)
		})
	}
}

func TestBadFlagIsOneLineAndExitCodeTwo(t *testing.T) {
	p := start(t, "-pollers -1")

	assert.Equal(t, exitBadFlags, p.exitCode())
	assert.Equal(t, "stress: -pollers is -1; it must be from 1 to 1000000\n", p.log())
	assert.Empty(t, p.stdout.String())
}
