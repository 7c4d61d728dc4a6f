package simulation

import (
	"slices"
	"time"

	"github.com/punctual/punctual/rpc"
)

// groundedCalls counts the calls that ran between two moments, and whose planned refusals are grounds for a trial.
func (k *checker) groundedCalls(from, to moment) (n int) {
	for _, c := range k.calls {
		if c.refusals >= 2 && c.refusal != noLeader && c.at <= to && from <= c.end {
			n++
		}
	}
	return n
}

func (k *checker) hadGrounds(from, to moment) bool { return k.groundedCalls(from, to) > 0 }

var (
	leavesSick    = promise(14, "with one sick server, a call that may be repeated succeeds within 5 s of its deadline")
	calmTrials    = promise(14, "trials back off to one in 10 s")
	staysPut      = promise(14, "with every server sick, no parked poll is sent again")
	busyKept      = promise(15, "a busy connection is the only one, and is not retired")
	replyFinished = promise(15, "large replies on a slow link arrive, with no error, as fast as it allows")
	oneMore       = promise(16, "after a pause a read gets one more attempt, and a write none")
	silenceKept   = promise(17, "a silent connection with only reads is kept until another answers")
)

func (k *checker) someServer(from, to moment, is func(health) bool) bool {
	return slices.ContainsFunc(k.during(from, to), func(p phase) bool { return p.count(is) > 0 })
}

func (k *checker) throttled(from, to moment) bool {
	return k.someServer(from, to, func(h health) bool { return h.slow })
}

func (k *checker) checkPaused(c *call) {
	if c.kind == write {
		k.expect(oneMore, c, len(c.requests) == 1 && rpc.OutcomeOf(c.err) == rpc.NotApplied, "%d requests: %v", len(c.requests), c.err)
	} else {
		k.expect(oneMore, c, len(c.requests) == 2 && c.err == nil, "%d requests: %v", len(c.requests), c.err)
	}
}

func (k *checker) checkScene() {
	if k.scene == "" || k.scene == pausedCall {
		return
	}
	f, parked, others := k.faults[0], k.calls[0], k.calls[1:]
	end := f.at + f.lasts
	undisturbed := len(parked.requests) < 2 || k.momentOf(parked.requests[1].Time) >= end
	switch k.scene {
	case oneSick:
		for _, c := range others {
			if c.kind != write || f.kind == failCalls {
				k.expect(leavesSick, c, c.err == nil && c.end <= c.deadline()+5*time.Second, "%v at %v", c.err, c.end)
			}
		}
	case allSick:
		k.expect(staysPut, parked, undisturbed, "%+v", parked.requests)
		for i, gap := 2, time.Second; i < len(k.dials); i, gap = i+1, min(2*gap, longestTrialGap) {
			k.expect(calmTrials, nil, k.dials[i].at-k.dials[i-1].at >= gap, "dial %d came within %v of the last", i, gap)
		}
	case slowLink:
		k.expect(busyKept, nil, len(k.dials) == 1 && len(k.retired) == 0, "%d dials, and %v", len(k.dials), k.retired)
		total := 0
		for _, c := range others {
			total += c.padding
		}
		due := f.at + time.Duration(total)*time.Second*3/2/bandwidth
		for _, c := range others {
			k.expect(replyFinished, c, len(c.results) == 1 && c.results[0].err == nil && c.results[0].at <= due, "it was due at %v", due)
		}
	case overloaded:
		k.expect(silenceKept, parked, len(k.retired) == 0 || k.retired[0].at >= end, "%v", k.retired) // then a new one may answer first
	}
}
