package simulation

import (
	"cmp"
	"slices"
)

var (
	neverOlder   = promise(7, "a lower index or a stale empty state comes only from the leader, asked with no index")
	resetMarked  = overRPC.promise(7, "a watch marks Reset when, and only when, the index falls")
	resetNoticed = overRPC.promise(7, "a watch notices a rebuild")
	rebuildShown = overHTTP.promise(7, "a poll that was parked through a rebuild returns the lower index within seconds")
	watchCurrent = overRPC.promise(7, "a watch delivers the latest state")
	watchOnce    = overRPC.promise(7, "a watch yields an index once, unless an error came between or the contents changed")
)

// onlyLeaderConfirms is rule 7.
func onlyLeaderConfirms(k *checker) {
	for _, c := range k.calls {
		floor := c.index
		for _, r := range c.replies() {
			if s, ok := c.source(r.reply); ok && k.needsConfirming(floor, s) {
				k.expect(neverOlder, c, s.confirms(), "got index %d after %d, from a request with %+v", r.reply.Index, floor, s.options)
			}
			if c.kind == watch {
				k.expect(resetMarked, c, r.reset == (r.reply.Index < floor), "index %d after %d has Reset %t", r.reply.Index, floor, r.reset)
			}
			floor = r.reply.Index
		}
	}
	for _, c := range k.each(poll) {
		if due := k.lowerIndexDue(c); due < c.givesUpAt() {
			k.expect(rebuildShown, c, c.answeredBy(due), "it was due at %v", due)
		}
	}
	for _, c := range k.each(watch) {
		for i, r := range c.results {
			if i > 0 && r.err == nil && c.results[i-1].err == nil {
				last := c.results[i-1].reply
				k.expect(watchOnce, c, r.reply.Index != last.Index || r.reply.Origin.version != last.Origin.version, "index %d again at %v", last.Index, r.at)
			}
		}
		for _, u := range k.updatesDue(c) {
			what := watchCurrent
			if u.afterRebuild {
				what = resetNoticed
			}
			k.expectUpdate(what, c, u)
		}
	}
}

// lowerIndexDue is when a poll must have returned the state of a rebuild that cut it off, or never.
func (h *history) lowerIndexDue(c *call) moment {
	for i, v := range h.versions {
		if v.cause != rebuild || v.index >= c.index || v.since > c.end || h.lastRequest(c, v.since-1).server == "" || c.incurable != "" {
			continue
		}
		if due := h.answerDue(c, v.since, waitAfterFailure*17/16+h.trips(3), h.needsToHear(c)); due < h.versionEnd(i) {
			return due
		}
	}
	return never
}

func (h *history) needsConfirming(floor uint64, s served) bool {
	index := h.indexes[s.version]
	return index < floor || index == 1 && s.options.AllowStale
}

var neverBlind = promise(8, "a change is heard while some server is frozen or cut off")

// pollIsNeverBlind is rule 8.
func pollIsNeverBlind(k *checker) {
	trapped := func(t moment) bool { return k.phases[k.phaseAt(t)].traps() > 0 }
	for _, c := range k.each(poll) {
		if due := k.changeDue(c); due < c.givesUpAt() && trapped(due) {
			k.expect(neverBlind, c, c.answeredBy(due), "a change was due at %v", due)
		}
	}
	for _, c := range k.each(watch) {
		for _, u := range k.updatesDue(c) {
			if trapped(u.due) {
				k.expectUpdate(neverBlind, c, u)
			}
		}
	}
}

// update is a state of the table that a watch must hold at some moment.
type update struct {
	index        uint64
	due          moment
	afterRebuild bool // the watch held a higher index from before
}

func (k *checker) expectUpdate(what claim, c *call, u update) {
	got := c.latest(u.due)
	k.expect(what, c, got == u.index, "at %v it had index %d, not %d", u.due, got, u.index)
}

// updatesDue lists the versions that lasted until a watch had to have them.
func (h *history) updatesDue(c *call) (updates []update) {
	for i, v := range h.versions {
		u := update{index: v.index, due: h.answerDue(c, v.since, watchInterval+h.trips(3), h.needsToHear(c))}
		// A poll that is parked on a higher index sleeps through this version.
		asleep := v.since > c.at && v.index <= cmp.Or(c.latest(v.since), c.index)
		if rewound := h.lastRewind(i); asleep || rewound != "" && c.latest(u.due) > v.index {
			if rewound != rebuild {
				continue // it shows only at the end of the wait
			}
			u.due, u.afterRebuild = h.answerDue(c, v.since, resetWithin, h.needsToHear(c)), true
		}
		if u.due < h.versionEnd(i) {
			updates = append(updates, u)
		}
	}
	return updates
}

// lastRewind says what last made the table go back, up to versions[i].
func (h *history) lastRewind(i int) faultKind {
	for _, v := range slices.Backward(h.versions[:i+1]) {
		if v.cause != "" {
			return v.cause
		}
	}
	return ""
}
