package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/rpc"
)

// These test the checker itself. Each records a real history, which must pass, and then alters one fact of it.

const (
	ms  = time.Millisecond
	sec = time.Second
)

// plain is a small cluster with nothing wrong, and those calls.
func plain(calls ...callPlan) schedule {
	return schedule{servers: 3, dialect: rpc.Nomad, latency: ms, election: 500 * ms, seeded: true, calls: calls}
}

func (s schedule) with(kind faultKind, victim target, at moment, lasts time.Duration) schedule {
	s.faults = append(slices.Clone(s.faults), fault{kind: kind, target: victim, at: at, lasts: lasts})
	return s
}

func (s schedule) changing(at ...moment) schedule { s.changes = at; return s }
func (s schedule) crowded() schedule              { s.crowdAt = 2 * sec; return s }

func (s schedule) withACLs() schedule { s.acls = true; return s }

func (s schedule) crowdedOut(last ...callPlan) schedule {
	s = newDice(1).withLimit(s)
	s.calls = append(s.calls, last...)
	return s
}

func staged(which scene) schedule { return newDice(1).scene(plain(), which) }

var (
	aPoll     = callPlan{kind: poll, at: sec, wait: 10 * sec}
	longPoll  = callPlan{kind: poll, at: sec, wait: 30 * sec}
	laterPoll = callPlan{kind: poll, at: 3 * sec, wait: 8 * sec}
	aRead     = callPlan{kind: read, at: sec}
	aWrite    = callPlan{kind: write, at: 2 * sec}
	aWatch    = callPlan{kind: watch, at: sec, offset: -1000}

	refusedRead = callPlan{kind: read, at: sec, refusals: endless, refusal: noConn}
	briefPoll   = callPlan{kind: poll, at: sec, wait: 10 * sec, deadlineAfter: 2 * sec}
	deniedRead  = callPlan{kind: read, at: sec, incurable: denied}
)

// An alteration changes a history, in which c is the last call of the schedule.
type alteration func(h *history, c *call)

func endsAt(t moment) alteration { return func(_ *history, c *call) { c.end = t } }

func endsLater(d time.Duration) alteration { return func(_ *history, c *call) { c.end += d } }

func failsWith(err error) alteration { return func(_ *history, c *call) { c.err = err } }

func repeatsRequest(n int) alteration {
	return func(_ *history, c *call) { c.requests = append(slices.Repeat(c.requests[:1], n), c.requests...) }
}

func stopsAsking(_ *history, c *call) { c.requests = c.requests[:1] }

func missesUpdates(_ *history, c *call) { c.results = c.results[:1] }

func dialsAgain(n int, at moment) alteration {
	return func(h *history, _ *call) {
		h.dials = append(h.dials, slices.Repeat([]dial{{h.dials[0].server, at}}, n)...)
	}
}

func retiresAt(t moment) alteration {
	return func(h *history, _ *call) { h.retired = []retirement{{server: h.dials[0].server, at: t}} }
}

func goesElsewhere(h *history, c *call) { c.requests[0].server = h.addrs[h.first+1] }

func leavesOpen(h *history, _ *call) { h.conns[0].closed = never }

var wrongHistories = []struct {
	name     string
	breaks   claim
	schedule schedule
	alter    alteration
}{
	{"a wait ends after T", waitRemains, plain(aPoll), func(_ *history, c *call) { c.requests[0].wait = c.wait }},
	{"a reply is decoded over another", ownReply, plain(aRead), func(_ *history, c *call) { c.results[0].reply.Origin.decodes++ }},
	{"a reply has another index", ownReply, plain(aRead), func(_ *history, c *call) { c.results[0].reply.Index++ }},
	{"a read gives up early", retriesToEnd, plain(refusedRead), endsLater(-ms)},
	{"a read gives up late", retriesToEnd, plain(refusedRead), endsLater(ms)},
	{"a read gives up early", retriesUntilTimeout, plain(refusedRead), endsLater(-sec)},
	{"a read gives up late", retriesUntilTimeout, plain(refusedRead), endsLater(sec)},
	{"a read dawdles", answeredSoon, plain(aRead), endsLater(10 * ms)},

	{"a poll is early", notEarly, plain(aPoll), endsAt(11*sec - 1)},
	{"a poll is late", onTime, plain(aPoll), endsAt(11*sec + slack + 2*ms + 1)},
	{"a poll fails in good time", onTime, plain(aPoll), failsWith(rpc.ErrUnavailable)},
	{"a poll is late after its server dies", onTime, plain(aPoll).with(kill, inUse, 11*sec-ms, 20*sec), endsAt(14 * sec)},
	{"a poll is late after its server freezes", onTime, plain(aPoll).with(freeze, inUse, 10*sec, 20*sec), endsAt(16 * sec)},
	{"a poll stays on a server that fails", onTime, plain(aRead, laterPoll).with(failCalls, inUse, 2*sec, 25*sec), endsAt(11*sec + 100*ms)},
	{"a poll stays on a server that hangs", onTime, plain(aRead, laterPoll).with(hangCalls, inUse, 2*sec, 25*sec), endsAt(13*sec + 200*ms)},
	{"a poll is late on a slow link", onTime, plain(aPoll).with(throttle, allServers, 2*sec, 25*sec), endsAt(11*sec + 100*ms)},
	{"a change is heard late", changeHeard, plain(aPoll).changing(5 * sec), endsLater(5 * ms)},

	{"a wait leaves no room", jitterAllowed, plain(aPoll), func(_ *history, c *call) { c.requests[0].wait += ms }},
	{"a poll asks too often", fewRequests, plain(aPoll), repeatsRequest(3)},
	{"a watch asks too often", oneRequest, plain(aWatch), repeatsRequest(3)},

	{"a second attempt blocks", lateNoBlock, plain(aPoll).with(hangCalls, allServers, 0, 12*sec), func(_ *history, c *call) { c.requests[1].index = c.index }},
	{"an old reply is kept until T", saidByServer, plain(aPoll), func(_ *history, c *call) { c.served[c.results[0].reply.Origin.run].at -= sec }},
	{"there is no second attempt", asksAgain, plain(aPoll).with(hangCalls, allServers, 0, 12*sec), stopsAsking},
	{"a second attempt comes too soon", asksOnce, plain(aPoll), func(_ *history, c *call) {
		c.requests = append(c.requests, request{server: c.requests[0].server, at: c.deadline() + slack})
	}},
	{"a poll waits for its second attempt", firstAnswer, staged(overtaken), endsLater(ms)},
	{"a poll gives up early", graceBounds, plain(aPoll).with(kill, allServers, 2*sec, 30*sec), endsLater(-1)},
	{"a poll gives up late", graceBounds, plain(aPoll).with(kill, allServers, 2*sec, 30*sec), endsLater(ms)},

	{"a call outlasts its context", contextEnds, plain(briefPoll), endsLater(cancelWithin + 1)},
	{"a wait outlasts the context", contextCaps, plain(briefPoll), func(_ *history, c *call) { c.requests[0].wait += ms }},
	{"the context's error is lost", contextBlamed, plain(briefPoll), failsWith(rpc.ErrUnavailable)},
	{"a live context is blamed", contextBlamed, plain(aRead), failsWith(context.Canceled)},
	{"the last cause is lost", causeKept, plain(refusedRead), failsWith(rpc.ErrUnavailable)},
	{"a watch stops by itself", watchEnds, plain(aWatch), endsLater(-sec)},

	{"a rate limit is returned", onlyIncurable, plain(refusedRead), failsWith(rpc.ErrRateLimited)},
	{"a denial is retried", incurableFast, plain(deniedRead), endsLater(sec)},
	{"a denial loses its text", incurableFast, plain(deniedRead), failsWith(errors.New("no"))},
	{"a poll pauses before it fails over", failsOver, plain(aPoll).with(disconnect, inUse, 5*sec, sec), func(_ *history, c *call) { c.requests[1].at += 10 * ms }},
	{"a pause is too long", shortPauses, plain(callPlan{kind: read, at: sec, refusals: 1, refusal: noConn}), func(_ *history, c *call) { c.requests[1].at += 2 * sec }},
	{"a call spins", noSpin, plain(refusedRead), repeatsRequest(30)},
	{"dials spin", calmDials, plain(aPoll).with(kill, allServers, 2*sec, 2*sec), dialsAgain(21, 6*sec)},
	{"a short outage is reported", outageHidden, plain(aWatch).with(kill, allServers, 2*sec, 20*sec), func(_ *history, c *call) { c.results[1].at = 5 * sec }},

	{"a follower's lower index is believed", neverOlder, plain(callPlan{kind: poll, at: sec, wait: sec, offset: 1000, stale: true}),
		func(_ *history, c *call) { c.served[c.results[0].reply.Origin.run].options.AllowStale = true }},
	{"a higher index is a Reset", resetMarked, plain(aWatch).changing(2 * sec), func(_ *history, c *call) { c.results[1].reset = true }},
	{"a watch sleeps through a rebuild", resetNoticed, plain(longPoll, aWatch).with(rebuild, allServers, 2*sec, sec), missesUpdates},
	{"a poll sleeps through a rebuild", rebuildShown, plain(longPoll).with(rebuild, allServers, 2*sec, sec), endsAt(31 * sec)},
	{"a watch misses a write", watchCurrent, plain(aWatch).changing(2 * sec), missesUpdates},
	{"a watch repeats itself", watchOnce, plain(aWatch).changing(2 * sec), func(_ *history, c *call) { c.results = append(c.results, c.results[1]) }},

	{"a poll stays on a frozen server", neverBlind, plain(longPoll).with(freeze, inUse, 2*sec, 25*sec).changing(5 * sec), endsAt(27 * sec)},

	{"a write applies twice", atMostOnce, plain(aWrite), func(_ *history, c *call) { c.applied = append(c.applied, c.written+1) }},
	{"a write is lost", appliedIsTrue, plain(aWrite), func(_ *history, c *call) { c.applied = nil }},
	{"a write that applied is denied", refusedIsTrue, plain(aWrite), failsWith(&rpc.Error{Outcome: rpc.NotApplied, Cause: rpc.ErrUnavailable})},

	{"an abandoned write lands", abandonedIsLost, plain(aRead, callPlan{kind: write, at: 2 * sec, cancelAfter: sec}).with(partition, inUse, 2*sec-1, 20*sec),
		func(h *history, c *call) { c.requests = []request{{server: c.failedOn(), at: h.faults[0].end()}} }},

	{"two connections stay", oneConn, plain(aPoll), func(h *history, _ *call) { h.openAtEnd = 2 }},
	{"Close leaves a connection", oneConn, plain(aPoll), leavesOpen},
	{"Close leaves a connection", probesOnly, plain(aPoll), leavesOpen},
	{"each caller dials", sharedDial, plain(aPoll, aRead), dialsAgain(1, sec)},
	{"another server is used", firstPreferred, plain(aRead, callPlan{kind: read, at: 8 * sec}), goesElsewhere},

	{"a sound connection is retired", onlyFailures, plain(briefPoll), retiresAt(3 * sec)},
	{"a timeout closes the connection", connsLast, plain(briefPoll), func(h *history, _ *call) {
		h.conns[slices.IndexFunc(h.conns, func(c *conn) bool { return !c.forCall })].closed = 3 * sec
	}},

	{"a removed server is asked", leavesServer, plain(longPoll).with(unlist, inUse, 2*sec, 40*sec), func(_ *history, c *call) { c.requests[1].server = c.requests[0].server }},
	{"a poll stays on a removed server", movesPolls, plain(longPoll).with(unlist, inUse, 2*sec, 40*sec), stopsAsking},
	{"abandoned polls pile up", shedsPolls, plain(aPoll).crowded(), func(h *history, _ *call) { h.dials, h.left = h.dials[:1], nil }},
	{"a write is cut off", writesFinish, plain(callPlan{kind: write, at: sec, spoil: "EOF"}),
		func(_ *history, c *call) { c.err = &rpc.Error{Server: c.failedOn(), Cause: rpc.ErrUnavailable} }},

	{"a read stays on a sick server", leavesSick, staged(oneSick), func(h *history, _ *call) {
		for _, c := range h.calls {
			c.end += 6 * sec
		}
	}},
	{"a poll stays parked on a server that hangs", leavesHung, staged(parkedOnHang), endsAt(2 * proofEvery)},
	{"trials do not back off", calmTrials, staged(allSick), func(h *history, _ *call) { h.dials[2].at = h.dials[1].at + sec - 1 }},
	{"a parked poll is moved for nothing", staysPut, staged(allSick), func(h *history, _ *call) {
		h.calls[0].requests = append(h.calls[0].requests[:1], request{server: h.addrs[0], at: 20 * sec})
	}},

	{"a busy link is retired", busyKept, staged(slowLink), retiresAt(8 * sec)},
	{"a large reply is given up", replyFinished, staged(slowLink), func(_ *history, c *call) { c.results[0].err = rpc.ErrUnavailable }},
	{"a poll waits on a slow link for ever", busyBounds, plain(aPoll).with(throttle, allServers, 2*sec, 25*sec), endsAt(11*sec + grace + timeout + 1)},

	{"a write is sent after a pause", oneMore, staged(pausedCall), repeatsRequest(1)},
	{"a read fails after a pause", oneMore, staged(pausedCall), func(h *history, _ *call) { h.calls[1].err = rpc.ErrUnavailable }},

	{"a silent connection is retired at once", silenceKept, staged(overloaded), func(h *history, c *call) { retiresAt(h.faults[0].at+keepAlive)(h, c) }},

	{"a read with no token moves", sameCaller, plain(aRead).withACLs(), goesElsewhere},
	{"a holder moves", holderStays, plain(aRead, aPoll).withACLs(), goesElsewhere},
	{"a holder is not told of a kill", holderTold, plain(aRead, aPoll).withACLs().with(kill, inUse, 2*sec, 20*sec), endsLater(10 * ms)},
	{"a holder is not told of a freeze", holderTold, plain(aRead, aPoll).withACLs().with(freeze, inUse, 2*sec, 20*sec), endsAt(6 * sec)},

	{"a poll that takes turns is late", fitsOnTime, plain().crowdedOut(aPoll), endsLater(sec)},
	{"a poll that takes turns misses a change", turnComes, plain().crowdedOut(longPoll).changing(11 * sec), endsLater(3 * sec)},
	{"a server stays full", leavesRoom, plain().crowdedOut(), func(h *history, _ *call) { h.loads = []load{{h.addrs[0], sec, h.limit}} }},
	{"an answer is older than its caller", sentSince, plain(aRead), func(h *history, c *call) { c.results[0].reply.ReadAt = h.began.UnixNano() }},
	{"twins park side by side", twinsShare, plain().crowdedOut(aPoll, callPlan{kind: poll, at: 2 * sec, wait: 5 * sec, twin: true}), repeatsRequest(1)},
}

// record runs a schedule, which it leaves as it was.
func record(t *testing.T, over transport, s schedule) (h *history) {
	s.calls, s.faults = slices.Clone(s.calls), slices.Clone(s.faults)
	synctest.Test(t, func(t *testing.T) { h = run(t, over.adapt(s, 0)) })
	return h
}

func TestCheckerObjectsToAWrongHistory(t *testing.T) {
	overEach(t, func(t *testing.T, over transport) {
		for _, wrong := range wrongHistories {
			if !wrong.breaks.madeOver(over) {
				continue
			}
			t.Run(fmt.Sprintf("rule %d/%s", wrong.breaks.rule, wrong.name), func(t *testing.T) {
				h := record(t, over, wrong.schedule)
				require.Empty(t, h.breaches(check(h)), "the control: the history as it happened")

				c := h.calls[len(h.calls)-1]
				wrong.alter(h, c)

				k := &checker{history: h}
				rules[wrong.breaks.rule](k)
				objects := slices.ContainsFunc(k.verdicts, func(v verdict) bool { return v.claim == wrong.breaks && v.breach != "" })
				assert.True(t, objects, "no objection from %v\n%s", wrong.breaks, h.story(c))
			})
		}
	})
}

func TestEveryClaimHasAWrongHistory(t *testing.T) {
	tested := []claim{randomChoice} // no single history breaks it
	for _, wrong := range wrongHistories {
		tested = append(tested, wrong.breaks)
	}
	assert.Subset(t, tested, claims)
}

func TestTallyCountsThePollsThatAServerCouldAnswer(t *testing.T) {
	stale := aPoll
	stale.stale = true
	for name, tt := range map[string]struct {
		schedule          schedule
		answerable, timed int
	}{
		"all is well":                          {plain(aPoll), 1, 1},
		"every server is dead":                 {plain(aPoll).with(kill, allServers, 2*sec, 30*sec), 0, 0},
		"there is no leader":                   {plain(aPoll).with(loseLeader, allServers, 2*sec, 30*sec), 0, 0},
		"a stale poll needs none":              {plain(stale).with(loseLeader, allServers, 2*sec, 30*sec), 1, 1},
		"the context ends first":               {plain(briefPoll), 0, 0},
		"a change comes before that":           {plain(briefPoll).changing(2 * sec), 1, 1},
		"the servers return in the last 10 ms": {plain(aPoll).with(kill, allServers, 2*sec, 24*sec-10*ms), 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			h, covered := record(t, overRPC, tt.schedule), newTally()
			covered.add(h, check(h))
			assert.Equal(t, tt.answerable, covered.answerable)
			assert.Len(t, covered.allowed, tt.timed)
		})
	}
}
