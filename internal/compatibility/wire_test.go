package compatibility

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/testcert"
)

// callResults is what the client in testdata/peer prints in either dialect.
const callResults = `read: value "", index 1
identity: token "t0ken", region "north"
write: index 2
poll of an old index: value "one", index 2
poll with no change: index 2, early false
poll woken by a write: value "two", index 3
watch: "two" at 3, "three" at 4
cancelled poll: the server released it
100 polls woken by one write: 100
large write and read: 3145728 bytes
write refused twice: applied on attempt 3
read that fails twice: answered on attempt 3
write that fails with "no leader": unknown, [no leader], attempts 1
write that fails with "rate limited": unknown, [rate limited], attempts 1
write that fails with "unavailable": unknown, [unavailable], attempts 1
write that fails with "permission denied": unknown, [permission denied], attempts 1
write that fails with "unknown method": unknown, [unknown method], attempts 1
write that fails with "check-and-set conflict": unknown, [check-and-set conflict], attempts 1
write that fails with "message too large": unknown, [message too large], attempts 1
write that fails with "malformed message": unknown, [malformed message], attempts 1
write that fails with "out of stock": unknown, [], attempts 1
write that fails with "[refused] only a quote": unknown, [], attempts 1
write refused with "permission denied": not applied, [permission denied], attempts 1
write refused with "check-and-set conflict": not applied, [check-and-set conflict], attempts 1
write refused with "out of stock": not applied, [], attempts 1
text of an application's error: "out of stock"
handler that panics: unknown, [], attempts 1
unknown method: not applied, [unknown method], attempts 1
request over the limit: not applied, [message too large], attempts 1
request of the wrong type: not applied, [malformed message], attempts 1
`

// streamResults follows callResults in the Nomad dialect. Consul's has no streams.
const streamResults = `stream that ends after 3 frames: 1 (first) 2 3 4 (first) 5
refused stream: not applied, [permission denied], attempts 1
`

// The first release got these two wrong. The write is right if either side is later than that; the stream only if both are.
const (
	writeOnce      = "write whose error starts like a refusal: unknown, [], attempts 1; applied 1\n"
	streamFails    = "stream that fails after a frame: 1 then an error, conflict true\n"
	streamReopened = "stream that fails after a frame: 1 2 3\n"
)

func TestEachReleaseWorksWithTodaysClientAndServer(t *testing.T) {
	today := buildPeer(t, workingTree(t))
	ca := testcert.NewCA(t)
	cert, key := ca.Issue("127.0.0.1").Files()
	tlsFlags := []string{"-ca", ca.File(), "-cert", cert, "-key", key}

	for i, commit := range releases(t) {
		t.Run(commit[:7], func(t *testing.T) {
			release := buildPeer(t, checkOut(t, commit))
			consul, nomad := callResults+writeOnce, callResults+streamResults+writeOnce+streamFails
			if i == 0 {
				nomad = callResults + streamResults + writeOnce + streamReopened
				assert.Contains(t, converse(t, release, release), "; applied 2\n", "control: the release alone repeats the write")
			}
			for _, tc := range []struct {
				name, want string
				flags      []string
			}{
				{"Nomad", nomad, nil},
				{"Nomad with TLS", nomad, tlsFlags},
				{"Consul", consul, []string{"-consul"}},
				{"Consul with TLS", consul, append([]string{"-consul"}, tlsFlags...)},
			} {
				t.Run(tc.name, func(t *testing.T) {
					assert.Equal(t, tc.want, converse(t, release, today, tc.flags...), "the release's client, today's server")
					assert.Equal(t, tc.want, converse(t, today, release, tc.flags...), "today's client, the release's server")
				})
			}
		})
	}

	t.Run("today on both sides", func(t *testing.T) {
		assert.Equal(t, callResults+streamResults+writeOnce+streamFails, converse(t, today, today))
	})

	t.Run("control: a release that marks conflicts with another text", func(t *testing.T) {
		dir := checkOut(t, releases(t)[0])
		edit(t, dir, "internal/dialect/tables.go", `"[conflict] "`, `"[clash] "`)
		changed := buildPeer(t, dir)
		const classLost = `write refused with "check-and-set conflict": not applied, [], attempts 1`

		assert.Contains(t, converse(t, changed, today), classLost)
		assert.Contains(t, converse(t, today, changed), classLost)
	})
}

// buildPeer compiles today's testdata/peer against the library in dir.
func buildPeer(t *testing.T, dir string) string {
	source := "./internal/compatibility/testdata/peer"
	if dir != root {
		source = "./compatibility-peer"
		require.NoError(t, os.CopyFS(filepath.Join(dir, source), os.DirFS("testdata/peer")))
	}
	program := filepath.Join(t.TempDir(), "peer.exe")
	run(t, dir, "go", "build", "-o", program, source)
	return program
}

// converse runs one program as the server and another as its client, and returns what the client printed.
func converse(t *testing.T, client, server string, flags ...string) string {
	cmd := exec.CommandContext(t.Context(), server, flags...)
	cmd.Stderr = t.Output()
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	defer func() {
		stdin.Close()
		assert.NoError(t, cmd.Wait(), "the server")
	}()
	addr, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err, "the server did not start")

	return run(t, ".", client, slices.Concat(flags, []string{"-call", strings.TrimSpace(addr)})...) + "\n"
}
