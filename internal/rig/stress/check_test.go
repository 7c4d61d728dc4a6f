package stress

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/rpc"
)

const ms = time.Millisecond

// at takes milliseconds.
func at(from, to time.Duration) span { return span{from * ms, to * ms} }

var (
	errLost     = errors.New("connection lost")
	firstValue  = reading{index: 2, value: 1, valueIndex: 2}
	secondValue = reading{index: 4, value: 3, valueIndex: 4}
)

// soundHistory passes. Key 0 gets value 1 at 1 s and value 3 at 10 s.
func soundHistory() *history {
	return &history{
		writes: []write{
			{span: at(990, 1000), key: 0, outcome: rpc.Applied, index: 2},
			{span: at(1990, 2000), key: 1, outcome: rpc.Applied, index: 3},
			{span: at(9990, 10000), key: 0, outcome: rpc.Applied, index: 4},
			{span: at(20000, 20010), key: 0, outcome: rpc.Unknown, err: errLost},
			{span: at(30000, 30010), key: 0, outcome: rpc.NotApplied},
		},
		polls: []poll{
			{span: at(0, 1005), minIndex: 1, wait: 5000 * ms, reply: firstValue},
			{span: at(2000, 5020), minIndex: 2, wait: 3000 * ms, reply: firstValue, interrupted: true},
		},
	}
}

func TestCheckCatchesEachKindOfFailure(t *testing.T) {
	type counts struct{ errors, early, missed, wrong, late int }
	changedTo := func(r reading) poll { return poll{span: at(9000, 10005), minIndex: 2, wait: 5000 * ms, reply: r} }
	afterUnknown := func(index uint64) poll {
		return poll{span: at(19000, 21000), minIndex: 4, wait: 5000 * ms, reply: reading{index, 4, index}}
	}
	for name, tc := range map[string]struct {
		polls []poll
		want  counts
	}{
		"a change":                                    {[]poll{changedTo(secondValue)}, counts{}},
		"an index that moves with no write":           {[]poll{changedTo(reading{5, 3, 4})}, counts{}},
		"just within the tolerance":                   {[]poll{{span: at(2000, 4000), minIndex: 2, wait: 1000 * ms, reply: firstValue}}, counts{}},
		"a write that crosses the reply":              {[]poll{{span: at(9000, 10110), minIndex: 2, wait: 1100 * ms, reply: firstValue}}, counts{}},
		"an Unknown write that applied":               {[]poll{afterUnknown(5), afterUnknown(5)}, counts{}},
		"parked when the run ends":                    {[]poll{{span: at(2000, 3000), minIndex: 2, wait: 5000 * ms, unfinished: true}}, counts{}},
		"an error":                                    {[]poll{{span: at(2000, 3000), minIndex: 2, wait: 5000 * ms, err: errLost}}, counts{errors: 1}},
		"unchanged a millisecond early":               {[]poll{{span: at(2000, 2999), minIndex: 2, wait: 1000 * ms, reply: firstValue}}, counts{early: 1}},
		"unchanged and late":                          {[]poll{{span: at(2000, 4001), minIndex: 2, wait: 1000 * ms, reply: firstValue}}, counts{late: 1}},
		"a change long after the deadline":            {[]poll{{span: at(2000, 10005), minIndex: 2, wait: 1000 * ms, reply: secondValue}}, counts{late: 1}},
		"overdue when the run ends":                   {[]poll{{span: at(2000, 9000), minIndex: 2, wait: 1000 * ms, unfinished: true}}, counts{late: 1}},
		"unchanged despite a write":                   {[]poll{{span: at(9000, 10700), minIndex: 2, wait: 1700 * ms, reply: firstValue}}, counts{missed: 1}},
		"a change that is heard only at the deadline": {[]poll{{span: at(9000, 14000), minIndex: 2, wait: 5000 * ms, reply: secondValue}}, counts{missed: 1}},
		"asleep through a write when the run ends":    {[]poll{{span: at(9000, 12000), minIndex: 2, wait: 5000 * ms, unfinished: true}}, counts{missed: 1}},
		"a change that was already out of date":       {[]poll{{span: at(11000, 11001), minIndex: 1, wait: 5000 * ms, reply: firstValue}}, counts{missed: 1}},
		"held by a hang until 2 s past its deadline":  {[]poll{{span: at(9000, 16100), minIndex: 2, wait: 5000 * ms, reply: secondValue, heldTo: 16100 * ms}}, counts{}},
		"held by a hang for longer":                   {[]poll{{span: at(9000, 17001), minIndex: 2, wait: 5000 * ms, reply: secondValue, heldTo: 17001 * ms}}, counts{late: 1, missed: 1}},
		"asleep after a hang let it go":               {[]poll{{span: at(9000, 13000), minIndex: 2, wait: 5000 * ms, reply: secondValue, heldTo: 11000 * ms}}, counts{missed: 1}},
		"held by a hang, and then out of date":        {[]poll{{span: at(9000, 16100), minIndex: 2, wait: 5000 * ms, reply: firstValue, heldTo: 16100 * ms}}, counts{missed: 1}},
		"an index that falls":                         {[]poll{{span: at(2000, 3000), minIndex: 3, wait: 1000 * ms, reply: firstValue}}, counts{wrong: 1}},
		"a value that nobody wrote":                   {[]poll{changedTo(reading{4, 99, 4})}, counts{wrong: 1}},
		"another key's value":                         {[]poll{changedTo(reading{3, 2, 3})}, counts{wrong: 1}},
		"an old value under a new index":              {[]poll{changedTo(reading{4, 1, 2})}, counts{wrong: 1}},
		"no value under a new index":                  {[]poll{changedTo(reading{index: 4})}, counts{wrong: 1}},
		"a new value under an old index":              {[]poll{changedTo(reading{3, 3, 4})}, counts{wrong: 1}},
		"a value from the future":                     {[]poll{changedTo(reading{5, 4, 5})}, counts{wrong: 1}},
		"an acknowledged write applied twice":         {[]poll{changedTo(reading{5, 3, 5})}, counts{wrong: 1}},
		"an Unknown write applied twice":              {[]poll{afterUnknown(5), afterUnknown(6)}, counts{wrong: 1}},
		"a NotApplied write that applied":             {[]poll{{span: at(30000, 30020), minIndex: 4, wait: 5000 * ms, reply: reading{6, 5, 6}}}, counts{wrong: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			h := soundHistory()
			h.polls = append(h.polls, tc.polls...)

			sum := check(h, settings{tolerance: time.Second})

			assert.Equal(t, tc.want, counts{sum.Errors, sum.Early, sum.Missed, sum.Wrong, sum.Late}, sum.Examples)
			assert.Equal(t, tc.want == counts{}, sum.Passed, sum.Reasons)
			assert.Equal(t, sum.Passed, len(sum.Examples) == 0)
			assert.Equal(t, 1, sum.UnknownWrites)
		})
	}
}

func TestCheckFailsARunThatBrokeOrProvedNothing(t *testing.T) {
	for reason, spoil := range map[string]func(*history){
		"no poll saw a change":       func(h *history) { h.polls = h.polls[1:] },
		"no interrupted poll ran to": func(h *history) { h.polls[0].interrupted, h.polls[1].interrupted = true, false },
		"cut short: connection lost": func(h *history) { h.aborted = errLost },
		"1 failed":                   func(h *history) { h.writes[4].err = errLost },
	} {
		h := soundHistory()
		spoil(h)
		sum := check(h, settings{tolerance: time.Second})
		assert.False(t, sum.Passed, reason)
		assert.Contains(t, sum.String(), reason)
	}
}

func TestCheckSeparatesElectionsAndFailovers(t *testing.T) {
	h := soundHistory()
	h.writes[2].failover = true
	h.leaderless = []span{at(7000, 9900)}
	h.polls = append(h.polls,
		poll{span: at(6000, 9950), minIndex: 2, wait: 2000 * ms, reply: firstValue},
		poll{span: at(6000, 11500), minIndex: 2, wait: time.Minute, reply: secondValue},
		poll{span: at(10500, 10501), minIndex: 2, wait: time.Minute, reply: secondValue}, // it was not parked
	)
	s := settings{tolerance: electionAllowance, nomad: "nomad"}

	sum := check(h, s)

	assert.True(t, sum.Passed, sum.Examples)
	assert.Equal(t, distribution{20 * ms}, sum.LateWithLeader)
	assert.Equal(t, distribution{1950 * ms}, sum.LateWithoutLeader)
	assert.Equal(t, distribution{5 * ms}, sum.Delivery)
	assert.Equal(t, distribution{1500 * ms}, sum.FailoverDelivery)

	h.polls = append(h.polls, poll{span: at(6000, 15100), minIndex: 2, wait: time.Minute, reply: secondValue})
	assert.Equal(t, 1, check(h, s).Missed, "a poll that only the thaw released was blind, whatever the tolerance")
}

func TestCheckLimitsTheP99OfPollsThatHadALeader(t *testing.T) {
	s := settings{tolerance: electionAllowance, nomad: "nomad", p99: 100 * ms}
	h := soundHistory()
	h.leaderless = []span{at(7000, 9900)}
	h.polls = append(h.polls, poll{span: at(6000, 9950), minIndex: 2, wait: 2000 * ms, reply: firstValue})
	assert.Empty(t, check(h, s).Reasons, "the slow poll had no leader")

	h.polls = append(h.polls, poll{span: at(2000, 3101), minIndex: 2, wait: 1000 * ms, reply: firstValue})
	assert.Equal(t, []string{"with a leader, the p99 of lateness is 101ms, over 100ms"}, check(h, s).Reasons)

	h.leaderless = []span{at(0, 60000)}
	assert.Equal(t, []string{"no poll was due while there was a leader"}, check(h, s).Reasons)
}

func TestThePlainClientIsCountedButNotJudged(t *testing.T) {
	h := soundHistory()
	h.leaderless = []span{at(7000, 9900)}
	h.plainPolls = []plainPoll{
		{poll{span: at(2000, 6000), minIndex: 2, wait: 1000 * ms, reply: firstValue}, 2},
		{poll{span: at(6000, 9950), minIndex: 2, wait: 2000 * ms, reply: firstValue}, 0},
		{poll{span: at(2000, 2500), minIndex: 2, wait: 1000 * ms, reply: firstValue}, 0},
		{poll{span: at(2000, 10005), minIndex: 2, wait: 1000 * ms, reply: secondValue}, 0},
		{poll{span: at(9000, 10005), minIndex: 2, wait: 5000 * ms, reply: secondValue}, 0},
		{poll{span: at(2000, 9000), minIndex: 2, wait: 1000 * ms, unfinished: true}, 1},
	}

	sum := check(h, settings{program: Program{Compare: true}, tolerance: time.Second})
	sum.Plain = summarizePlain(h)

	assert.True(t, sum.Passed, sum.Reasons)
	assert.Equal(t, &plainSummary{
		Polls: 5, Errors: 3, Early: 1, Overdue: 2, LateWithLeader: distribution{3000 * ms}, LateWithoutLeader: distribution{1950 * ms},
	}, sum.Plain)
	assert.Contains(t, sum.String(), "The plain client")
}

func TestANeighbourMayNotBeRefusedTwiceInARow(t *testing.T) {
	for inARow, want := range map[int][]string{1: nil, 2: {"a neighbour was refused 2 times in a row"}} {
		h := soundHistory()
		h.neighbour.InARow = inARow
		assert.Equal(t, want, check(h, settings{http: true, nomad: "nomad", tolerance: time.Second}).Reasons)
	}
}

func TestOnlyAFaultInTheAttemptsPathExplainsIt(t *testing.T) {
	h := history{faults: []fault{{span: at(100, 101), server: "a"}, {span: at(500, 900), server: "b", leader: true}}}
	assert.True(t, h.faultExplains("a", at(50, 102)))
	assert.False(t, h.faultExplains("a", at(110, 120)), "it began after the kill")
	assert.False(t, h.faultExplains("c", at(50, 102)), "it was on another server")
	assert.True(t, h.faultExplains("c", at(600, 700)), "it was forwarded to the leader")
}

func TestOnlyAServerThatHangsHoldsAnAttempt(t *testing.T) {
	h := history{faults: []fault{{span: at(100, 200), server: "a", symptom: hangs}, {span: at(300, 400), server: "a", symptom: fails}}}
	assert.Equal(t, 150*ms, h.heldTo("a", at(50, 150)))
	assert.Equal(t, 200*ms, h.heldTo("a", at(50, 350)), "the hang ended first")
	assert.Zero(t, h.heldTo("a", at(250, 350)), "the server failed calls")
	assert.Zero(t, h.heldTo("b", at(50, 150)), "it was on another server")
}

func TestDistribution(t *testing.T) {
	var d distribution
	for n := range 200 {
		d = append(d, time.Duration(200-n)*ms)
	}
	encoded, err := json.Marshal(d)
	require.NoError(t, err)
	assert.JSONEq(t, `{"polls": 200, "p50_ms": 100, "p99_ms": 198, "max_ms": 200}`, string(encoded))
	assert.Equal(t, "     10 ##                  ", d.histogram()[0])
	assert.Equal(t, "    100 ####################", d.histogram()[4])
	assert.Zero(t, distribution{}.percentile(99))
}
