package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func TestMain(m *testing.M) {
	// The settings of whoever runs the tests must not lead them to a real cluster.
	for _, pair := range os.Environ() {
		if regexp.MustCompile(`^(PUNCTUAL|NOMAD|CONSUL)_`).MatchString(pair) {
			name, _, _ := strings.Cut(pair, "=")
			os.Unsetenv(name)
		}
	}
	goleak.VerifyTestMain(m)
}

type output struct{ observe.Output }

// String leaves out the time that starts each line.
func (o *output) String() string {
	return regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d `).ReplaceAllString(o.Output.String(), "")
}

func command(ctx context.Context, args ...string) (status int, stdout, stderr string) {
	var out, errOut output
	status = run(ctx, args, &out, &errOut)
	return status, out.String(), errOut.String()
}

func demoOutput(t *testing.T, args ...string) (stdout string) {
	synctest.Test(t, func(t *testing.T) {
		status, out, stderr := command(t.Context(), args...)
		require.Zero(t, status, stderr)
		assert.Contains(t, stderr, "killing the leader")
		assert.NotContains(t, stderr, "WARN")
		stdout = out
	})
	return stdout
}

func TestDemonstration(t *testing.T) {
	assert.Equal(t, `added   default/web addresses=["192.0.2.1:8003"]
added   default/db addresses=["192.0.2.1:8002"]
changed default/web addresses=["192.0.2.1:8003","192.0.2.2:8003"]
changed default/web addresses=["192.0.2.1:8003","192.0.2.2:8003","192.0.2.3:8003"]
removed default/db
`, demoOutput(t))

	for args, first := range map[string]string{
		"jobs db":              "added   default/db index=3 running=1 status=running type=service",
		"services -tag db":     `added   default/db addresses=["192.0.2.1:8002"]`,
		"services db":          `added   default/db addresses=["192.0.2.1:8002"]`,
		"variables db":         "added   default/db index=3",
		"variables db -values": `added   default/db index=3 items={"password":"secret-3"}`,
		"keys db":              "added   db index=3",
		"-values keys db":      "added   db index=3 value=secret-3",
	} {
		assert.Equal(t, first+"\nremoved "+strings.Fields(first)[1]+"\n", demoOutput(t, strings.Fields(args)...), args)
	}
}

func TestJSONLines(t *testing.T) {
	lines := strings.Split(demoOutput(t, "-json", "keys", "db"), "\n")

	require.Len(t, lines, 3)
	anyTime := regexp.MustCompile(`"time":"[^"]+",`)
	assert.JSONEq(t, `{"kind":"keys","change":"added","name":"db","fields":{"index":3}}`, anyTime.ReplaceAllString(lines[0], ""))
	assert.JSONEq(t, `{"kind":"keys","change":"removed","name":"db"}`, anyTime.ReplaceAllString(lines[1], ""))
}

func TestAServersTextCannotDriveTheTerminalOrForgeALine(t *testing.T) {
	const text = "a\x1b[2J\u009b\u202e\nadded ü\U000e0001"
	for _, asJSON := range []bool{false, true} {
		var out output
		p := printer{out: &out, json: asJSON}

		require.NoError(t, p.print(map[string]fields{text: {"value": text, "items": map[string]string{text: text}}}))

		assert.Regexp(t, "^[ -~ü]+\n$", out.String())
		if asJSON {
			var c change
			require.NoError(t, json.Unmarshal([]byte(out.String()), &c))
			assert.Equal(t, text, c.Name)
		}
	}
}

func TestMistakesInArguments(t *testing.T) {
	for args, want := range map[string]string{
		"nodes":             `cannot watch "nodes"`,
		"jobs a b":          `unexpected argument "b"`,
		"jobs -out f":       "are for services",
		"jobs -values":      "is for variables and keys",
		"keys -namespace n": "is for Nomad",
		"-verbose":          "not defined",
	} {
		status, _, stderr := command(t.Context(), strings.Fields(args)...)
		assert.Equal(t, 2, status, args)
		assert.Contains(t, stderr, want)
	}

	t.Setenv("NOMAD_ADDR", "http://127.0.0.1:4646")
	status, _, stderr := command(t.Context(), "services")
	assert.Equal(t, 2, status, "no demonstration for someone who has a cluster")
	assert.Contains(t, stderr, "PUNCTUAL_SERVERS")

	status, stdout, _ := command(t.Context(), "-h")
	assert.Zero(t, status)
	assert.Contains(t, stdout, "-out file")
}

func TestAFileThatCannotBeWrittenFailsAtOnce(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing", "file")} {
		status, _, stderr := command(t.Context(), "-servers", "127.0.0.1:1", "-out", path)
		assert.Equal(t, 1, status)
		assert.Contains(t, stderr, "-out: ")
	}
}

func TestServersAndTokenComeFromTheEnvironment(t *testing.T) {
	cluster := clustertest.New(t, clustertest.Config{Dialect: rpc.Consul, TCP: true})
	clustertest.HandleQuery(clustertest.NewTable(cluster, 0), consul.KeyList, func(_ int, req *consul.KeyListRequest) (*consul.KeyListReply, error) {
		if req.Token != "right" {
			return nil, errors.New("ACL not found")
		}
		return &consul.KeyListReply{Entries: []consul.Entry{{Key: "k", Value: []byte{0xFF}, ModifyIndex: 1}}}, nil
	})
	t.Setenv("PUNCTUAL_SERVERS", strings.Join(cluster.Addrs(), ","))

	t.Setenv("CONSUL_HTTP_TOKEN", "wrong")
	status, _, stderr := command(t.Context(), "keys")
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "ACL not found")

	t.Setenv("CONSUL_HTTP_TOKEN", "right")
	ctx, interrupt := context.WithCancel(t.Context())
	var out output
	ended := make(chan int)
	go func() { ended <- run(ctx, []string{"keys", "-values"}, &out, &out) }()
	assert.Eventually(t, func() bool { return out.String() != "" }, 10*time.Second, 10*time.Millisecond)
	interrupt()
	assert.Zero(t, <-ended)
	assert.Equal(t, "added   k base64=\"/w==\" index=1\n", out.String())
}

// keepFile runs "watch services -out path" against d until the test ends, and returns its log.
func keepFile(t *testing.T, d demo, path string) *output {
	var stdout, log output
	var running sync.WaitGroup
	running.Go(func() {
		logger := hclog.New(&hclog.LoggerOptions{Output: &log, TimeFormat: time.TimeOnly})
		assert.NoError(t, watch(t.Context(), options{kind: services, out: path}, target{client: d.ClientConfig()}, &stdout, logger))
	})
	t.Cleanup(running.Wait)
	synctest.Wait()
	return &log
}

func contents(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func ageOf(t *testing.T, path string) time.Duration {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return time.Since(info.ModTime())
}

func TestFileIsKeptThroughAnOutageAndSaysHowOldItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, path := newDemo(t, services), filepath.Join(t.TempDir(), "addresses")
		d.scale("web", 1)
		log := keepFile(t, d, path)
		time.Sleep(time.Hour)
		assert.Less(t, ageOf(t, path), 6*time.Minute, "idle polls date the file")

		d.scale("web", 2)
		time.Sleep(time.Second)
		d.Kill()
		d.scale("web", 0)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, "default web 192.0.2.1:8003\ndefault web 192.0.2.2:8003\n", contents(t, path))
		assert.Equal(t, 2*time.Minute+time.Second, ageOf(t, path))
		assert.Regexp(t, `keeping the file: .* age=1m5\ds`, log.String())

		d.Restart()
		time.Sleep(10 * time.Second)
		assert.Empty(t, contents(t, path))
		assert.Contains(t, log.String(), "servers answer again")
	})
}

func TestFileOfAnEarlierRunIsKeptUntilAServerAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, path := newDemo(t, services), filepath.Join(t.TempDir(), "addresses")
		require.NoError(t, os.WriteFile(path, []byte("earlier\n"), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-3*time.Hour)))
		d.Kill()

		log := keepFile(t, d, path)
		time.Sleep(time.Minute)

		assert.Equal(t, "earlier\n", contents(t, path))
		assert.Contains(t, log.String(), "age=3h0m")
	})
}

func TestFileAgesWhileOnlyTheListOfServicesCanBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, path := newDemo(t, services), filepath.Join(t.TempDir(), "addresses")
		d.scale("web", 1)
		keepFile(t, d, path)
		time.Sleep(time.Second)

		d.FailNext(nomad.ServiceGet, 1000, "Permission denied")
		d.scale("web", 2)
		time.Sleep(time.Minute)
		synctest.Wait()

		assert.Equal(t, "default web 192.0.2.1:8003\n", contents(t, path))
		assert.GreaterOrEqual(t, ageOf(t, path), time.Minute)
	})
}

func TestFileIsReplacedWholeAndOnlyWhenItDiffers(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "addresses"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(path, []byte("[]\n"), 0o600))
	require.NoError(t, os.Symlink(path, link))
	reader, err := os.Open(path)
	require.NoError(t, err)
	defer reader.Close()
	before, err := reader.Stat()
	require.NoError(t, err)
	file, err := newAddressFile(link, true)
	require.NoError(t, err)

	require.NoError(t, file.write(nil, time.Now()))
	after, err := os.Stat(path)
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after))

	require.NoError(t, file.write([]address{{"default", "web", "[::1]:80"}}, time.Now()))
	assert.JSONEq(t, `[{"namespace":"default","service":"web","address":"[::1]:80"}]`, contents(t, path))
	old, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "[]\n", string(old), "a reader that had it open sees no mixture")
	after, err = os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, before.Mode(), after.Mode())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 2, "no temporary file is left")
}
