package simulation

import (
	"cmp"
	"slices"
	"time"
)

var (
	changeHeard  = promise(2, "a poll returns as soon as the index passes")
	outageHidden = overRPC.promise(6, "a watch yields no error for an outage shorter than Grace")
	oneRequest   = overRPC.promise(3, "an undisturbed watch makes one request for each wait or change")
	watchEnds    = overRPC.promise(5, "a watch lasts until its context ends")
	neverOlder   = promise(7, "a lower index or a stale empty state comes only from the leader, asked with no index")
	resetMarked  = overRPC.promise(7, "a watch marks Reset when, and only when, the index falls")
	resetNoticed = overRPC.promise(7, "a watch notices a rebuild")
	watchCurrent = overRPC.promise(7, "a watch delivers the latest state")
	watchOnce    = overRPC.promise(7, "a watch yields an index once, unless an error came between or the contents changed")
	neverBlind   = promise(8, "a change is heard while some server is frozen or cut off")
)

// watchInterval is the default MinInterval, by which a watch may delay an update.
const watchInterval = 100 * time.Millisecond

// source returns the run of the handler that made reply.
func (c *call) source(reply *getReply) (served, bool) {
	if o := reply.Origin; o.decodes == 1 && o.run < len(c.served) && c.served[o.run].version == o.version {
		return c.served[o.run], true
	}
	return served{}, false
}

func (k *checker) needsConfirming(floor uint64, s served) bool {
	index := k.indexes[s.version]
	return index < floor || index == 1 && s.options.AllowStale
}

func (k *checker) checkReplies(c *call) {
	floor := c.index
	for _, r := range c.results {
		if r.err != nil {
			continue
		}
		s, ok := c.source(r.reply)
		k.expect(ownReply, c, ok && r.reply.Index == k.indexes[s.version], "got %+v", r.reply)
		if ok && k.needsConfirming(floor, s) {
			k.expect(neverOlder, c, s.confirms(), "got index %d after %d, from a request with %+v", r.reply.Index, floor, s.options)
		}
		if c.kind == watch {
			k.expect(resetMarked, c, r.reset == (r.reply.Index < floor), "index %d after %d has Reset %t", r.reply.Index, floor, r.reset)
		}
		floor = r.reply.Index
	}
}

// hearingNeeds is what c needs of the cluster to be sure of hearing a change.
func hearingNeeds(c *call) need {
	if c.stale {
		return freshFollowers
	}
	return anyLeader
}

// hearing names the claim that is at stake in hearing a change by t.
func (k *checker) hearing(t moment, otherwise claim) claim {
	if k.phases[k.phaseAt(t)].traps() > 0 {
		return neverBlind
	}
	return otherwise
}

// versionEnd is when history[i] stopped being the table's state.
func (k *checker) versionEnd(i int) moment {
	if i+1 < len(k.history) {
		return k.history[i+1].since
	}
	return k.end
}

func (k *checker) checkChangeHeard(c *call) {
	if c.incurable != "" {
		return
	}
	allowed := k.latency + k.trips(1) // an unchanged reply may be on its way
	if k.inDoubt(c) {
		allowed += k.trips(2) // for the leader's word, and the poll that follows it
	}
	for i, v := range k.history {
		due := k.dueBy(max(v.since, k.ready(c)), allowed, hearingNeeds(c))
		if v.index > c.index && due < k.versionEnd(i) && v.since <= c.end && due < c.deadline() {
			k.expect(k.hearing(due, changeHeard), c, c.end <= due, "index %d was due at %v", v.index, due)
			return
		}
	}
}

func (k *checker) checkWatch(c *call) {
	k.expect(watchEnds, c, c.end >= k.end && c.end <= k.end+cancelWithin, "it ended at %v, its context at %v", c.end, k.end)
	for i, r := range c.results {
		if r.err != nil {
			// Had the cluster been fit at any time in the last Grace, the outage would have ended there.
			fit := k.dueBy(max(r.at-grace, k.ready(c)), k.trips(2), anyLeader)
			k.expect(outageHidden, c, r.at >= c.at+grace && r.at <= fit, "%v at %v", r.err, r.at)
		} else if i > 0 && c.results[i-1].err == nil {
			k.expect(watchOnce, c, r.reply.Index != c.results[i-1].reply.Index || r.reply.Origin.version != c.results[i-1].reply.Origin.version, "index %d again at %v", r.reply.Index, r.at)
		}
	}

	if k.quiet(c.at, k.end) && k.end < rebalance && !k.inDoubt(c) {
		wait := min(cmp.Or(c.wait, 5*time.Minute), cmp.Or(k.maxWait, never))
		most := 1 + len(k.history) + int((k.end-c.at)/wait) // the first read, and the poll still parked
		most += 2 * k.groundedCalls(c.at, k.end)            // a read and a poll after each move
		k.expect(oneRequest, c, len(c.requests) <= most, "%d requests, more than %d", len(c.requests), most)
	}

	for i, v := range k.history {
		what, allowed := watchCurrent, watchInterval+k.trips(3)
		held, _ := c.latest(v.since)
		if held = cmp.Or(held, c.index); v.index <= held && v.since > c.at {
			// A poll parked on a higher index sleeps through this version.
			what, allowed = resetNoticed, resetWithin
			if rewound := k.lastRewind(i); rewound != rebuild {
				continue // it shows only at the end of the wait
			}
		}
		due := k.dueBy(max(v.since, k.ready(c)), allowed, hearingNeeds(c))
		if due >= k.versionEnd(i) {
			continue
		}
		got, ok := c.latest(due)
		if got > v.index && k.lastRewind(i) == restore {
			continue
		}
		if got > v.index && k.lastRewind(i) == rebuild {
			if what, due = resetNoticed, k.dueBy(due, resetWithin-allowed, hearingNeeds(c)); due >= k.versionEnd(i) {
				continue
			}
			got, ok = c.latest(due)
		}
		k.expect(k.hearing(due, what), c, ok && got == v.index, "at %v it had index %d, not %d", due, got, v.index)
	}
}

// lastRewind says what last made the table go back, up to history[i].
func (k *checker) lastRewind(i int) faultKind {
	for _, v := range slices.Backward(k.history[:i+1]) {
		if v.cause != "" {
			return v.cause
		}
	}
	return ""
}

// latest returns the index of the last update that a watch had yielded by t.
func (c *call) latest(t moment) (index uint64, ok bool) {
	for _, r := range c.results {
		if r.at <= t && r.err == nil {
			index, ok = r.reply.Index, true
		}
	}
	return index, ok
}
