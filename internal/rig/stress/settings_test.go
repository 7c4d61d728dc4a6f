package stress

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/child"
)

var example = Program{Name: "stress", Duration: time.Minute, MaxWait: 10 * time.Second}

// parse lets the word SELF stand for a program that exists.
func parse(p Program, line string) (settings, error) {
	args := strings.Fields(line)
	for i, arg := range args {
		if arg == "SELF" {
			args[i] = os.Args[0]
		}
	}
	return p.parseFlags(args, io.Discard)
}

func TestBadFlagsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"-duration 0":                   "-duration is 0s",
		"-duration -5s":                 "-duration is -5s",
		"-duration 60":                  `invalid value "60" for flag -duration`,
		"-pollers 0":                    "-pollers is 0",
		"-clients 0":                    "-clients is 0",
		"-pollers 5 -clients 6":         "-clients is 6; it must be from 1 to -pollers (5)",
		"-servers 1":                    "one to fail over to",
		"-servers 100":                  "-servers is 100",
		"-nomad SELF -servers 2":        "a quorum",
		"-max-wait 0":                   "-max-wait is 0s",
		"-kill-every -1s":               "-kill-every is -1s",
		"-duration 5s -kill-every 5s":   "less than -duration",
		"-tolerance 0":                  "-tolerance is 0s",
		"-faults kill,melt":             `"melt" is neither kill nor freeze`,
		"-nomad SELF -faults kill,sick": "-faults sick cannot be used with -nomad",
		"-faults=":                      `"" is neither kill nor freeze`,
		"-nomad /no/such/nomad":         "-nomad must name the nomad program",
		"-nomad=":                       "-nomad must name the nomad program",
		"-polers 5":                     "not defined: -polers",
		"-naive true":                   `unexpected argument "true"`,
	} {
		_, err := parse(example, line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestAComparisonIsOnNomadOverHTTP(t *testing.T) {
	compare := Program{Name: "load", Duration: time.Minute, MaxWait: time.Minute, Compare: true}
	got, err := parse(compare, "-nomad SELF")
	require.NoError(t, err)
	assert.True(t, got.http)
	assert.Equal(t, 100*time.Millisecond, got.p99)

	_, err = parse(compare, "")
	assert.ErrorContains(t, err, "-nomad must name the nomad program")
	_, err = parse(compare, "-nomad SELF -p99 0")
	assert.ErrorContains(t, err, "-p99 is 0s")
}

func TestDefaultsAdapt(t *testing.T) {
	type derived struct {
		clients                       int
		maxWait, killEvery, tolerance time.Duration
	}
	const s = time.Second
	for line, want := range map[string]derived{
		"":                                       {50, 10 * s, 3 * s, s},
		"-duration 6s -pollers 20":               {20, 3 * s, s, s},
		"-faults kill,freeze":                    {50, 10 * s, 3 * s, 6 * s},
		"-faults kill,sick":                      {50, 10 * s, 3 * s, s},
		"-nomad SELF":                            {50, 10 * s, 10 * s, 15 * s},
		"-nomad SELF -max-wait 5m -tolerance 2s": {50, 300 * s, 10 * s, 2 * s},
	} {
		if strings.Contains(line, "freeze") && !child.CanFreeze {
			continue
		}
		got, err := parse(example, line)
		require.NoError(t, err, line)
		assert.Equal(t, want, derived{got.clients, got.maxWait, got.killEvery, got.tolerance}, line)
		assert.Greater(t, got.writePause()*time.Duration(got.keys()), got.maxWait, "a key rests for longer than any wait")
	}
}
