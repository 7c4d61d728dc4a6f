package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/rpc"
)

const (
	defaultSchedules = 100
	// enoughSchedules is how many it takes for every check to come into play.
	enoughSchedules = 200
)

var (
	firstSeed    = flag.Uint64("seed", 1, "the first schedule's seed")
	schedules    = flag.Uint64("schedules", defaultSchedules, "how many schedules to run over each transport, on consecutive seeds")
	mostFailures = flag.Int("failures", 3, "how many schedules may fail before the run stops")
)

func TestMain(m *testing.M) {
	flag.Parse()
	// A bubble seldom has work for a second thread, and each cluster collects garbage as it starts and stops.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(2000)
	goleak.VerifyTestMain(m)
}

// overEach runs test once for each transport.
func overEach(t *testing.T, test func(*testing.T, transport)) {
	for _, over := range []transport{overRPC, overHTTP} {
		t.Run(string(over), func(t *testing.T) { test(t, over) })
	}
}

// flagSeeds are those that -seed and -schedules ask for.
func flagSeeds() (seeds []uint64) {
	for i := range *schedules {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds
}

// simulate runs and checks the schedules that plan makes, and shows each history to see.
func simulate(t *testing.T, over transport, seeds []uint64, plan func(seed uint64) schedule, see func(*history, []verdict)) {
	failures := 0
	for _, seed := range seeds {
		rerun := fmt.Sprintf("go test ./internal/simulation -run '^%s$' -seed %d -schedules 1 -count 100 -failfast", t.Name(), seed)
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			// A bubble that cannot end panics, so name the seed on the way out.
			defer func() {
				if cause := recover(); cause != nil {
					panic(fmt.Sprintf("%v\nrerun with: %s", cause, rerun))
				}
			}()
			synctest.Test(t, func(t *testing.T) {
				h := run(t, over.adapt(plan(seed), seed))
				verdicts := check(h)
				see(h, verdicts)
				if breaches := h.breaches(verdicts); len(breaches) > 0 {
					t.Errorf("%s\nrerun with: %s", strings.Join(breaches, "\n"), rerun)
				}
			})
		})
		if !passed {
			if failures++; failures == *mostFailures {
				break
			}
		}
	}
}

func TestContract(t *testing.T) { overEach(t, testContract) }

func testContract(t *testing.T, over transport) {
	covered := newTally()
	simulate(t, over, flagSeeds(), newSchedule, covered.add)
	if covered.schedules < defaultSchedules {
		return
	}
	t.Log(covered.report(over))
	assert.GreaterOrEqual(t, covered.judgedInTime(), float64(leastJudged), "rule 2 judges too few of the polls that a server could answer")
	if randomChoice.madeOver(over) {
		assert.Len(t, covered.firstDialled, 3, "broken: %v", randomChoice)
	}
	for _, c := range claims {
		if c.madeOver(over) && covered.schedules >= enoughSchedules {
			assert.Positive(t, covered.tested[c], "never put to the test: %v", c)
		}
	}
}

// TestRareCoincidences runs schedules of kinds that a short run is unlikely to have.
func TestRareCoincidences(t *testing.T) {
	seeds := []uint64{
		12871, // a server dies just after the client has returned to it
		23117, // a trial moves the client while it waits to return
		3842,  // the client returns to the first server while a poll waits to notice a rebuild
		4560,  // the last wave of abandoned polls passes the limit
		13122, // a false alarm moves the client to a server that is cut off
		16529, // a change of leader has a read sent again to a server that hangs
		17227, // the server is cut off while the client dials the first, which is too
		27630, // a server is cut off during the pause before a trial
		20352, // a poll's last attempt is still waiting for a connection at T
		26741, // a holder's agent freezes in the middle of its dial
		28229, // a server hangs up on a connection that is being pinged
		32247, // the news of an old election ends a trial
		32394, // an idle client loses the first server, and its next call goes to another
		46904, // the question to the leader needs a new connection
		39069, // a watch has no connection just as it would trust a server again
		29766, // an attempt that was given up arrives after its successor
		38851, // a watch moves to a server as that thaws, and the one that it left is removed
		3682,  // the last call leaves its trial behind
		28476, // a call is cancelled before its trial's dial has arrived
		42920, // a server recovers while its only alternative, which is frozen, is being dialled
		8072,  // a poll that is answered just before T loses its place to another
	}
	overEach(t, func(t *testing.T, over transport) {
		simulate(t, over, seeds, newSchedule, func(*history, []verdict) {})
	})
}

// TestServersReturnAsGraceEnds has small replies trickle in as polls run out of time. They are no sign of a busy link.
func TestServersReturnAsGraceEnds(t *testing.T) {
	plan := func(seed uint64) schedule {
		d := newDice(seed)
		s := d.cluster()
		s.latency = 20 * time.Millisecond
		for range 4 {
			s.calls = append(s.calls, callPlan{kind: poll, at: time.Second, wait: 2*time.Second + d.between(0, 300*time.Millisecond), stale: d.oneIn(2)})
		}
		lasts := time.Second + grace - d.between(0, 300*time.Millisecond)
		s.faults = []fault{{kind: oneOf(d, freeze, partition), target: allServers, at: 2 * time.Second, lasts: lasts}}
		return s
	}
	seeds := flagSeeds()
	overEach(t, func(t *testing.T, over transport) {
		simulate(t, over, seeds[:(len(seeds)+4)/5], plan, func(*history, []verdict) {})
	})
}

const writesPerSchedule = 50

// newWriteSchedule is dense in writes and in the faults that can harm them.
func newWriteSchedule(seed uint64) schedule {
	const span = 15 * time.Second
	d := newDice(seed)
	s := d.cluster()
	for range 2 + d.IntN(5) {
		s.faults = append(s.faults, d.fault(span, []faultKind{kill, kill, freeze, partition, partition, isolate, unlist, loseLeader, disconnect, elect, failCalls, hangCalls}))
	}
	for range writesPerSchedule {
		c := d.call(s, span, write)
		if c.spoil != "" && d.oneIn(4) { // a refusal proves nothing of the attempt after it
			c.refusals, c.refusal = 1, noConn
		}
		s.calls = append(s.calls, c)
	}
	return s
}

func TestWritesAreHonest(t *testing.T) { overEach(t, testWritesAreHonest) }

func testWritesAreHonest(t *testing.T, over transport) {
	writes, outcomes := 0, map[string]int{}
	simulate(t, over, flagSeeds(), newWriteSchedule, func(h *history, _ []verdict) {
		for _, c := range h.calls {
			if c.kind != write { // over HTTP, some have been made holders
				continue
			}
			writes++
			outcomes[fmt.Sprintf("%v, landed %d", rpc.OutcomeOf(c.err), len(c.applied))]++
		}
	})
	t.Logf("%d writes: %v", writes, outcomes)
	if writes >= defaultSchedules*writesPerSchedule {
		assert.ElementsMatch(t,
			[]string{"applied, landed 1", "not applied, landed 0", "unknown, landed 0", "unknown, landed 1"},
			slices.Collect(maps.Keys(outcomes)))
	}
}
