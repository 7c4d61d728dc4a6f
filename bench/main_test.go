package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/observe"
)

func TestMain(m *testing.M) {
	worker.Main()
	goleak.VerifyTestMain(m)
}

// quickly returns the cells of the table's rows. No test looks at a timing in them.
func quickly(t *testing.T, args ...string) (rows [][]string) {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), append(args, "-quick"), &out, t.Output()))
	assertNoChild(t)
	for line := range strings.Lines(out.String()) {
		if strings.HasPrefix(line, "| ") {
			rows = append(rows, strings.Split(strings.Trim(line, "| \n"), " | "))
			require.Len(t, rows[len(rows)-1], len(rows[0]))
		}
	}
	assert.NotRegexp(t, "NaN|Inf", out.String())
	return rows[1:]
}

func assertNoChild(t *testing.T) {
	t.Helper()
	_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
	assert.ErrorIs(t, err, syscall.ECHILD, "a child outlived the run")
}

func TestCompareHasEveryRowAndContender(t *testing.T) {
	rows := append(quickly(t), quickly(t, "-tls")...)
	require.Len(t, rows, 10)
	for _, row := range rows {
		assert.Equal(t, 6, strings.Count(strings.Join(row, " "), "×)"), row)
	}
}

// A few more bytes in a frame beneath a parked poll double its stack, which takes this ratio to 0.75.
func TestAParkedPollKeepsASmallStack(t *testing.T) {
	if observe.UnderRaceDetector() || runtime.GOARCH != "amd64" {
		t.Skip("frames have other sizes here")
	}
	var kib, ratio float64
	row := quickly(t, "-rows", "memory", "-contenders", "incumbent,punctual", "-polls", "4000")[0]
	_, err := fmt.Sscanf(row[2], "%f (%f", &kib, &ratio)
	require.NoError(t, err, row)
	assert.Less(t, ratio, 0.6, row)
}

func TestFanout(t *testing.T) { assert.Len(t, quickly(t, "-mode", "fanout", "-polls", "20"), 4) }

func TestChange(t *testing.T) {
	// This checkout stands in for a release.
	assert.Len(t, quickly(t, "-mode", "change", "-contenders", "release,topics,reuse,grpc,vtproto", "-release", ".."), 5)
	assert.Len(t, quickly(t, "-mode", "change-crowd", "-polls", "20"), 2)
	assert.Len(t, quickly(t, "-mode", "change-nomad", "-nomad", localcluster.Binary(t, localcluster.Nomad)), 2)
}

func TestHTTP(t *testing.T) { assert.Len(t, quickly(t, "-mode", "http"), 4) }

func TestOfficial(t *testing.T) {
	assert.Len(t, quickly(t, "-mode", "official", "-nomad", localcluster.Binary(t, localcluster.Nomad)), 8)
}

func TestLimit(t *testing.T) {
	rows := quickly(t, "-mode", "limit", "-nomad", localcluster.Binary(t, localcluster.Nomad), "-consul", localcluster.Binary(t, localcluster.Consul))
	assert.Len(t, rows, 9)
}

func TestWake(t *testing.T) {
	assert.Len(t, quickly(t, "-mode", "wake", "-polls", "10,20"), 6)
}

func TestFailoverLosesNoPoll(t *testing.T) {
	rows := append(quickly(t, "-mode", "failover"), quickly(t, "-mode", "failover", "-contenders", "retry")...)
	require.Len(t, rows, 3)
	for _, row := range rows {
		assert.Equal(t, "0", row[6], row)
	}
}

func TestIdle(t *testing.T) {
	assert.Len(t, quickly(t, "-mode", "idle", "-window", "200ms"), 6)
}

func TestNomad(t *testing.T) {
	rows := quickly(t, "-mode", "nomad", "-window", "200ms", "-nomad", localcluster.Binary(t, localcluster.Nomad))
	assert.Len(t, rows, 1+len(checkSettings))
}

func TestProfiles(t *testing.T) {
	dir := t.TempDir()
	assert.Len(t, quickly(t, "-rows", "serial", "-contenders", "punctual", "-profile", dir), 1)
	for _, name := range []string{"client.cpu", "client.heap", "server.cpu", "server.heap"} {
		info, err := os.Stat(filepath.Join(dir, "punctual.callers1."+name+".prof"))
		require.NoError(t, err)
		assert.Positive(t, info.Size())
	}
}

func TestAnInterruptedRunLeavesNoChild(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, run(ctx, []string{"-round", "1m"}, io.Discard, io.Discard), context.DeadlineExceeded)
	assertNoChild(t)
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-rows speed":                     `"speed" is not one of`,
		"-polls 5,0":                      `"0" is not a positive number`,
		"-rounds 0":                       "must be positive",
		"-window 1h":                      "at most",
		"-mode nomad":                     "-nomad PATH",
		"-mode failover -contenders grpc": "names none of",
		"wake":                            "unexpected argument",
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), io.Discard, io.Discard), want)
	}
}
