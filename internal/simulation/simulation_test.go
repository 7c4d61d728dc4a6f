package simulation

import (
	"flag"
	"fmt"
	"maps"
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
	installWrongDecision()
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

// simulate runs and checks the schedules that plan makes, and shows each world to see.
func simulate(t *testing.T, over transport, seeds []uint64, plan func(seed uint64) schedule, see func(*world)) (tested map[claim]int) {
	tested = map[claim]int{}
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
				w := run(t, over.adapt(plan(seed), seed))
				see(w)
				if breaches := check(w, tested); len(breaches) > 0 {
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
	return tested
}

func TestContract(t *testing.T) { overEach(t, testContract) }

func testContract(t *testing.T, over transport) {
	ran, firstDialled := 0, map[int]bool{}
	tested := simulate(t, over, flagSeeds(), newSchedule, func(w *world) {
		ran++
		if w.servers == 3 && len(w.dials) > 0 {
			firstDialled[slices.Index(w.addrs, w.dials[0].server)] = true
		}
		if ran == defaultSchedules && randomChoice.madeOver(over) {
			assert.Len(t, firstDialled, 3, "broken: %v", randomChoice)
		}
	})
	if ran < enoughSchedules {
		return
	}
	tested[randomChoice]++
	for _, c := range slices.SortedStableFunc(slices.Values(claims), func(a, b claim) int { return a.rule - b.rule }) {
		if c.madeOver(over) {
			t.Logf("%8d  %v", tested[c], c)
			assert.Positive(t, tested[c], "never put to the test: %v", c)
		}
	}
}

// TestRareCoincidences runs schedules of kinds that a short run is unlikely to have.
func TestRareCoincidences(t *testing.T) {
	seeds := []uint64{
		739,   // leader checks trickle in at T + Grace, and are no burst of replies
		12871, // a server dies just after the client has returned to it
		21390, // a silent server speaks again just before T + Grace
		23117, // a trial moves the client while it waits to return
	}
	overEach(t, func(t *testing.T, over transport) { simulate(t, over, seeds, newSchedule, func(*world) {}) })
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
	simulate(t, over, flagSeeds(), newWriteSchedule, func(w *world) {
		for _, c := range w.calls {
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
