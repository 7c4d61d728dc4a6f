package simulation

import (
	"cmp"
	"slices"
	"time"
)

var (
	fitsOnTime = overHTTP.promise(21, "a poll keeps its deadline, however many there are")
	turnComes  = overHTTP.promise(21, "a poll that finds no room sees a change at its next turn")
	leavesRoom = overHTTP.promise(21, "a server is nearly full only for a moment")
	sentSince  = overHTTP.promise(22, "every answer comes from a request that was sent after its caller arrived")
	twinsShare = overHTTP.promise(22, "identical polls do not each park")
)

// load is how many connections a server counted from some moment on.
type load struct {
	server string
	at     moment
	open   int
}

// limitIsKept is rule 21. Its times count from when all is well.
func limitIsKept(k *checker) {
	if k.limit == 0 {
		return
	}
	const (
		neighbours = 20 - 6 // the spares, less those that requests which do not block may take
		moment     = 250 * time.Millisecond
	)
	reads := k.trips(2 + len(k.calls)/6) // all may be due together, on six connections
	for _, c := range k.each(poll) {
		if c.refusals > 0 || c.incurable != "" || k.hadGrounds(c.at, c.end) {
			continue
		}
		if c.unchanged() {
			k.expect(fitsOnTime, c, c.end >= c.deadline(), "%v early", c.deadline()-c.end)
		}
		if due := k.dueBy(max(c.deadline(), k.ready(c)), slack+reads, flawless); due < c.givesUpAt() {
			k.expect(fitsOnTime, c, c.answeredBy(due), "it was due at %v", due)
		}
		for i, v := range k.versions {
			due := k.dueBy(max(v.since, k.ready(c)), time.Second+2*reads+moment, flawless)
			if v.index > c.index && due < min(k.versionEnd(i), c.givesUpAt()) {
				k.expect(turnComes, c, c.answeredBy(due), "a change was due at %v", due)
			}
		}
	}
	for i, l := range k.loads {
		until := l.at + moment + k.trips(3)
		if l.open > k.limit-neighbours && until < k.end && k.quiet(0, until) && !k.hadGrounds(0, until) {
			eased := slices.ContainsFunc(k.loads[i:], func(next load) bool {
				return next.server == l.server && next.at <= until && next.open <= k.limit-neighbours
			})
			k.expect(leavesRoom, nil, eased, "%s had %d connections at %v", l.server, l.open, l.at)
		}
	}
}

// identicalPollsShare is rule 22.
func identicalPollsShare(k *checker) {
	for _, c := range k.calls {
		for _, r := range c.replies() {
			sent := time.Unix(0, r.reply.ReadAt).Sub(k.began) - k.latency
			k.expect(sentSince, c, sent >= c.at, "its request was sent at %v", sent)
		}
		if !c.twin || c.index != k.calls[c.id-1].index || !k.quiet(0, c.end) || k.hadGrounds(0, c.end) {
			continue
		}
		// The server's record has the requests of all twins. It holds a wait for at least as long as it was asked to.
		overlap := false
		for i, r := range c.requests {
			overlap = overlap || r.index == c.index && slices.ContainsFunc(c.requests[:i], func(before request) bool {
				changed := slices.ContainsFunc(k.versions, func(v version) bool { return v.index > c.index && v.since <= r.at })
				return before.index == c.index && !changed && r.at < min(before.at+min(before.wait, cmp.Or(k.maxWait, never)), c.end)
			})
		}
		k.expect(twinsShare, c, !overlap, "two were parked at once")
	}
}
