package simulation

import (
	"time"

	"github.com/punctual/punctual/rpc"
)

// Most of these checks apply only in a scene, whose first call is a poll that is parked before the fault.

var (
	leavesSick = promise(14, "with one sick server, a call that may be repeated succeeds within 5 s of its deadline")
	calmTrials = promise(14, "trials back off to one in 10 s")
	staysPut   = promise(14, "with every server sick, no parked poll is sent again")
	leavesHung = promise(14, "a poll or a watch that is parked on a server that hangs calls hears a change within 60 x LeaderCheck and a trial")
)

// serverIsJudgedByWhatItServes is rule 14.
func serverIsJudgedByWhatItServes(k *checker) {
	switch k.scene {
	case oneSick:
		for _, c := range k.calls[1:] {
			if c.kind != write || k.faults[0].kind == failCalls {
				k.expect(leavesSick, c, c.answeredBy(c.deadline()+5*time.Second), "%v at %v", c.err, c.end)
			}
		}
	case parkedOnHang:
		parked, change := k.calls[1].at, k.versions[len(k.versions)-1]
		moved := parked + proofEvery + 2*leaderCheck + silenceLimit + k.trips(5) + k.vetting()
		due := max(moved, change.since) + watchInterval + k.trips(3)
		for _, c := range k.calls[1:] {
			k.expect(leavesHung, c, c.answeredBy(due), "a change was due at %v", due)
		}
		if c := k.calls[0]; c.kind == watch {
			k.expectUpdate(leavesHung, c, update{index: change.index, due: due})
		}
	case allSick:
		parked := k.calls[0]
		k.expect(staysPut, parked, len(parked.requests) < 2 || parked.requests[1].at >= k.faults[0].end(), "%v", parked.requests)
		for i, gap := 2, time.Second; i < len(k.dials); i, gap = i+1, min(2*gap, longestTrialGap) {
			k.expect(calmTrials, nil, k.dials[i].at-k.dials[i-1].at >= gap, "dial %d came within %v of the last", i, gap)
		}
	}
}

var (
	busyKept      = promise(15, "a busy connection is the only one, and is not retired")
	replyFinished = promise(15, "large replies on a slow link arrive, with no error, as fast as it allows")
	busyBounds    = promise(15, "a poll on a slow link ends by T + Grace + Timeout")
)

// busyLinkIsNotDead is rule 15.
func busyLinkIsNotDead(k *checker) {
	for _, c := range k.each(poll) {
		if t := c.deadline(); c.end >= t && k.throttled(t, c.end) {
			k.expect(busyBounds, c, c.end <= t+grace+timeout && (!c.unavailable() || c.end >= t+grace), "it ended at T%+v", (c.end - t).Seconds())
		}
	}
	if k.scene != slowLink {
		return
	}
	k.expect(busyKept, nil, len(k.dials) == 1 && len(k.retired) == 0, "%d dials, and %v", len(k.dials), k.retired)
	for _, c := range k.calls[1:] {
		due := k.largeRepliesDue()
		k.expect(replyFinished, c, len(c.results) == 1 && c.results[0].err == nil && c.results[0].at <= due, "it was due at %v", due)
	}
}

var oneMore = promise(16, "after a pause a read gets one more attempt, and a write none")

// pauseIsNotHeldAgainstServer is rule 16.
func pauseIsNotHeldAgainstServer(k *checker) {
	for _, c := range k.calls {
		switch {
		case !c.paused:
		case c.kind == write:
			k.expect(oneMore, c, len(c.requests) == 1 && rpc.OutcomeOf(c.err) == rpc.NotApplied, "%d requests: %v", len(c.requests), c.err)
		default:
			k.expect(oneMore, c, len(c.requests) == 2 && c.err == nil, "%d requests: %v", len(c.requests), c.err)
		}
	}
}

var silenceKept = promise(17, "a silent connection with only reads is kept until another answers")

// overloadIsNotMadeWorse is rule 17. Once the fault has ended, a new connection may answer first.
func overloadIsNotMadeWorse(k *checker) {
	if k.scene == overloaded {
		k.expect(silenceKept, k.calls[0], len(k.retired) == 0 || k.retired[0].at >= k.faults[0].end(), "%v", k.retired)
	}
}
