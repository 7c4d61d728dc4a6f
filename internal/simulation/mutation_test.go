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
)

var mutate = flag.Bool("mutate", false, "break the client in several ways, and expect the simulation to catch each")

// mutations are bugs that clients of long polls really have. Each replaces one
// piece of source, and must break the claim named.
var mutations = []struct {
	name, file, old, new string
	breaks               claim
}{
	{
		"each retry asks for the whole wait", "client/attempt.go",
		"c.deadline.Wait(a.sentAt)", "c.deadline.Wait(a.sentAt)\nif a.wait > 0 { a.wait = c.deadline.Wait(c.start) }", waitRemains,
	},
	{
		"a reply is decoded over the last", "client/call.go",
		"reply := new(Reply)", "reply := t.reply\nif reply == nil { reply = new(Reply) }", ownReply,
	},
	{
		"an early unchanged reply is returned", "client/freshness.go",
		"final := index != c.floor ||", "final := servedInFull || index != c.floor ||", notEarly,
	},
	{
		"no room is left for jitter", "retry/deadline.go",
		"room-(room+16)/17", "room", jitterAllowed,
	},
	{
		"the last attempt keeps its index", "query/options.go",
		"o.MinQueryIndex, o.MaxQueryTime = 0, 0", "o.MaxQueryTime = 0", lateNoBlock,
	},
	{
		"the context's deadline does not cap the wait", "client/attempt.go",
		"c.caller.Deadline(); ok", "c.caller.Deadline(); ok && false", contextCaps,
	},
	{
		"a rate limit is returned", "client/failure.go",
		", errors.Is(err, rpc.ErrRateLimited):", ":", onlyIncurable,
	},
	{
		"a lower index is believed", "client/freshness.go",
		"if !fromLeader &&", "if false && !fromLeader &&", neverOlder,
	},
	{
		"a change of leader does not move polls", "client/leader.go",
		"func (s *session) heed(leader string, changed bool) {", "func (s *session) heed(leader string, changed bool) {\nif true { return }", neverBlind,
	},
	{
		"a write in doubt is retried", "client/failure.go",
		"case c.kind == rpc.KindWrite && c.outcome == rpc.Unknown:", "case false:", atMostOnce,
	},
	{
		"a lost leadership counts as a refusal", "client/failure.go",
		"a.sent && !a.meaning.Refused", "a.sent && !a.meaning.Refused && !errors.Is(err, rpc.ErrNoLeader)", atMostOnce,
	},
	{
		"a connection lingers when it is given up", "internal/transport/conn.go",
		"socket.SetLinger(0)", "socket.SetLinger(-1)", abandonedIsLost,
	},
	{
		"the first server is always the same", "client/servers.go",
		"rand.Shuffle(len(targets),", "rand.Shuffle(0,", randomChoice,
	},
	{
		"a cancellation closes the connection", "client/failure.go",
		"case c.caller.Err() != nil:", "case c.caller.Err() != nil:\nif a.session != nil { a.session.conn.Close(transport.ErrLost) }", onlyFailures,
	},
	{
		"a move cuts off writes in flight", "internal/transport/caller.go",
		"if c.live.unused() {", "if true {", writesFinish,
	},
}

// TestMutationsAreCaught builds each mutant through an overlay, so no file in
// the repository changes.
func TestMutationsAreCaught(t *testing.T) {
	if !*mutate {
		t.Skip("run with -mutate; it compiles the client once for each mutation")
	}
	require.NotContains(t, goTest(t), "broken: ", "the client fails unchanged, so a mutant's failure would prove nothing")
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", "..", m.file))
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.old), "the mutation no longer applies to %s", m.file)

			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
			replace, err := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))

			out := goTest(t, "-overlay", overlay)

			if !strings.Contains(out, fmt.Sprint("broken: ", m.breaks)) {
				others := regexp.MustCompile(`broken: .*`).FindAllString(out, 5)
				t.Fatalf("the mutant survived %q\nother breaches: %q\noutput: %.1000s", m.breaks, others, out)
			}
		})
	}
}

// goTest runs the simulation in a process of its own, and returns what it printed.
func goTest(t *testing.T, buildFlags ...string) string {
	args := slices.Concat([]string{"test"}, buildFlags,
		[]string{"-vet=off", "-count=1", "-timeout=2m", ".", "-run=^Test(Contract|WritesAreHonest)$", "-failures=10"})
	out, _ := exec.CommandContext(t.Context(), "go", args...).CombinedOutput() // a mutant is meant to fail
	return string(out)
}
