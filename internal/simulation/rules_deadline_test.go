package simulation

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

var (
	waitRemains         = promise(1, "no request asks to wait past T")
	ownReply            = promise(1, "a reply is one that a server made for this call, whole and unmixed")
	retriesToEnd        = overRPC.promise(1, "a call that does not block is retried until Timeout, and no longer")
	retriesUntilTimeout = overHTTP.promise(1, "a call that does not block is retried until Timeout, and only an attempt then in flight goes on")
	answeredSoon        = promise(1, "a call that does not block is answered once a server can")
)

// deadlineIsFixed is rule 1.
func deadlineIsFixed(k *checker) {
	for _, c := range k.calls {
		for _, r := range c.replies() {
			s, ok := c.source(r.reply)
			k.expect(ownReply, c, ok && r.reply.Index == k.indexes[s.version], "got %+v", r.reply)
		}
	}
	for _, c := range k.each(poll) {
		for r, left := range k.timedRequests(c) {
			if r.blocks() && left > 0 {
				k.expect(waitRemains, c, r.wait <= left, "asked for %v with %v left", r.wait, left)
			}
		}
	}
	for _, c := range k.each(read, write) {
		if took := c.end - c.at; took > timeout || c.unavailable() && !c.inDoubt() {
			k.expect(retriesToEnd, c, took == timeout, "it took %v", took)

			sent, answered := k.lastRequest(c, never).at-k.latency, k.dueBy(c.at+timeout, k.trips(1), flawless)
			k.expect(retriesUntilTimeout, c, took >= timeout && sent <= c.at+timeout && c.end <= answered,
				"it took %v; its last request was sent at %v, and due at %v", took, sent, answered)
		}
		// A write cannot be sent again, so one that met a fault may have to wait.
		if due := k.answerDue(c, c.at, k.trips(2), anyLeader); due < never && (c.kind == read || k.quiet(c.at, due)) {
			k.expect(answeredSoon, c, c.end <= due, "it was due at %v", due)
		}
	}
}

// timedRequests yields each of a poll's requests with the time that was left when it was sent.
// It leaves out those that a fault held up, as there is no telling when they were sent.
func (h *history) timedRequests(c *call) iter.Seq2[request, time.Duration] {
	return func(yield func(request, time.Duration) bool) {
		for _, r := range c.requests {
			if !h.heldUp(r) && !yield(r, c.deadline()-(r.at-h.latency)) {
				return
			}
		}
	}
}

var (
	notEarly    = promise(2, "an unchanged poll does not return before T")
	onTime      = promise(2, "a poll returns by T + Slack + a round trip while a server can answer")
	changeHeard = promise(2, "a poll returns as soon as the index passes")
)

// pollIsPunctual is rule 2.
func pollIsPunctual(k *checker) {
	for _, c := range k.calls {
		if c.kind != poll {
			continue
		}
		t := c.deadline()
		if c.unchanged() {
			k.expect(notEarly, c, c.end >= t, "%v early", t-c.end)
		}
		if due := k.deadlineDue(c); due < c.givesUpAt() {
			k.expect(onTime, c, c.answeredBy(due), "it ended at T%+v, and was due at T%+v", (c.end - t).Seconds(), (due - t).Seconds())
		}
		if due := k.changeDue(c); due < c.givesUpAt() {
			k.expect(changeHeard, c, c.answeredBy(due), "a change was due at %v", due)
		}
	}
}

// deadlineDue is when a poll must have returned, even if nothing has changed.
func (h *history) deadlineDue(c *call) moment {
	if c.incurable != "" {
		return never
	}
	needs, trips := anyLeader, 1+min(1, h.moves(c.deadline(), c.end))
	if h.askedLeader(c) {
		trips += 2
	} else if c.stale {
		needs = anyServerUp
	}
	if !h.quiet(c.at, c.deadline()) { // a server may have begun its wait late
		trips++
	}
	takes := slack + h.trips(trips)
	if trips > 1 || h.openPolls(c.deadline()) > firstPlaces {
		takes += h.newConn()
	}
	return h.answerDue(c, max(c.deadline(), c.resumed), takes, needs)
}

// openPolls counts the polls that had begun by t, and whose waits had not ended.
func (h *history) openPolls(t moment) int {
	n := count(h.calls, func(c *call) bool { return c.kind == poll && c.at <= t && t <= c.deadline()+slack })
	if 0 < h.crowdAt && h.crowdAt <= t {
		n += h.crowdRequests
	}
	return n
}

// changeDue is when a poll must have heard of a change, or never if none lasted until then.
func (h *history) changeDue(c *call) moment {
	if c.incurable != "" {
		return never
	}
	takes := h.latency + h.trips(1) + h.newConn() // an unchanged reply may be on its way
	if h.askedLeader(c) {
		takes += h.trips(2)
	}
	for i, v := range h.versions {
		if v.index <= c.index || v.since > c.end {
			continue
		}
		last := i // of the versions that are news to c
		for last+1 < len(h.versions) && h.versions[last+1].index > c.index {
			last++
		}
		if due := h.answerDue(c, v.since, takes, h.needsToHear(c)); due < min(h.versionEnd(last), c.deadline()) {
			return due
		}
	}
	return never
}

// askedLeader reports whether some server gave c an answer that only the leader can confirm (rules 6 and 7).
func (h *history) askedLeader(c *call) bool {
	return slices.ContainsFunc(c.served, func(s served) bool { return h.needsConfirming(c.index, s) }) ||
		c.stale && h.someServer(c.at, c.end, func(s health) bool { return s.denies })
}

var (
	jitterAllowed = promise(3, "a request asks for min(r, (r + Slack) * 16/17)")
	fewRequests   = promise(3, "an undisturbed poll costs few requests")
	oneRequest    = overRPC.promise(3, "an undisturbed watch makes one request for each wait or change")
)

// waitLeavesRoomForJitter is rule 3.
func waitLeavesRoomForJitter(k *checker) {
	const rounding = time.Microsecond
	for _, c := range k.each(poll) {
		shortened := 0
		for r, left := range k.timedRequests(c) {
			switch want := waitFor(left); {
			case left <= 0 || !r.blocks():
			case r.wait < want && r.wait >= time.Second && r.wait <= waitAfterFailure && k.over == overHTTP && (!k.undisturbed(c) || k.resends(c) > 0 || c.incurable != ""): // rule 7
				shortened++
			case r.wait < want && k.learnedFromCuts(r.wait):
				shortened++
			case k.contextLeft(c, r) >= want:
				k.expect(jitterAllowed, c, (r.wait-want).Abs() <= rounding, "asked for %v with %v left, not %v", r.wait, left, want)
			}
		}
		if k.undisturbed(c) {
			most := k.requestsFor(c.wait) + shortened + k.resends(c) + proofs(c.at, c.end)
			k.expect(fewRequests, c, len(c.requests) <= most, "%d requests, more than %d", len(c.requests), most)
		}
	}
	for _, c := range k.each(watch) {
		if k.quiet(c.at, k.end) && !k.askedLeader(c) {
			wait := min(cmp.Or(c.wait, defaultWait), cmp.Or(k.maxWait, never))
			most := 1 + len(k.versions) + int((k.end-c.at)/wait) // the first read, and the poll still parked
			most += 2*k.resends(c) + proofs(c.at, k.end)         // a watch reads before it polls again
			k.expect(oneRequest, c, len(c.requests) <= most, "%d requests, more than %d", len(c.requests), most)
		}
	}
}

// undisturbed reports whether a poll met no fault, no refusal, and no answer that needed confirming.
func (h *history) undisturbed(c *call) bool {
	return h.quiet(c.at, c.end) && c.refusals == 0 && !h.askedLeader(c)
}

// waitFor is the formula of rule 3.
func waitFor(left time.Duration) time.Duration { return min(left, (left+slack)*16/17) }

// requestsFor is the most requests that the formula takes to fill a wait, and the second attempt of rule 4.
func (h *history) requestsFor(wait time.Duration) int {
	most := 2
	for left := wait; left > 16*slack; left /= 17 {
		most++
	}
	if h.maxWait > 0 {
		most += int(wait / h.maxWait)
	}
	return most
}

// resends is how often c may have been sent again with nothing wrong: at each move, and
// for a change of leader that came while the client was idle or could not ask.
func (h *history) resends(c *call) int {
	n := h.moves(c.at, c.end)
	if slices.ContainsFunc(h.during(0, c.at)[1:], func(p phase) bool { return !p.sameLeader || p.traps() > 0 }) {
		n++
	}
	return n
}

// learnedFromCuts reports whether two polls were cut at about the age that makes httpapi ask for that wait.
// By chance, faults can look like a load balancer.
func (h *history) learnedFromCuts(wait time.Duration) bool {
	age, cuts, exact := wait*5/4, 0, false
	for _, c := range h.calls {
		for _, e := range c.ended {
			if e.Err != nil && e.Duration >= age { // it may have waited for a connection first
				cuts++
				exact = exact || e.Duration <= age*9/8+h.trips(4)
			}
		}
	}
	return h.over == overHTTP && cuts >= 2 && exact
}
