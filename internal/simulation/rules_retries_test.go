package simulation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/rpc"
)

var (
	lateNoBlock  = promise(4, "a request sent from T on has no index")
	saidByServer = promise(4, "'nothing changed' was said by a server at T")
	asksAgain    = promise(4, "a poll with no reply by T + Slack + a round trip has sent a request that does not block")
	asksOnce     = promise(4, "an undisturbed poll makes no second attempt")
	firstAnswer  = promise(4, "an overdue poll takes its first attempt's answer while the second hangs")
	graceBounds  = promise(4, "a poll ends by T + Grace, and is unavailable no sooner")
)

// lateAttemptsDoNotBlock is rule 4.
func lateAttemptsDoNotBlock(k *checker) {
	for _, c := range k.each(poll) {
		t := c.deadline()
		for r, left := range k.timedRequests(c) {
			if left <= 0 {
				k.expect(lateNoBlock, c, !r.blocks(), "sent at %v with index %d", t-left, r.index)
			}
		}
		if c.unchanged() {
			if s, ok := c.source(c.results[0].reply); ok && k.steady(s.at, c.end, anyServerUp) {
				k.expect(saidByServer, c, s.at+k.latency >= t, "the server spoke %v before T", t-s.at)
			}
		}
		if due := k.secondAttemptDue(c); c.end > due {
			last := k.lastRequest(c, due)
			k.expect(asksAgain, c, last.server != "" && !last.blocks(), "by %v the last was: %v", due, last)
		}
		if c.unchanged() && c.requests[0].blocks() && k.undisturbed(c) && k.resends(c) == 0 {
			// Rule 21: if another poll took its place just before T, it reads at T rather than await a new connection.
			left := t - (c.lastWaitEnded() + k.latency)
			lostPlace := 0 < left && left <= k.newConn()
			awaitedConn := func(r request) bool {
				late := r.at - k.latency - t
				return 0 < late && late <= k.newConn() || late == 0 && lostPlace
			}
			extra := count(c.requests, func(r request) bool { return !r.blocks() && !awaitedConn(r) })
			k.expect(asksOnce, c, extra <= proofs(c.at, c.end), "%d requests did not block", extra)
		}
		if answered := c.lastWaitEnded(); k.scene == overtaken && k.lastRequest(c, answered).at > t {
			k.expect(firstAnswer, c, c.answeredBy(answered+k.latency), "the first attempt was answered at %v", answered)
		}
		if (c.unavailable() || c.end > t+grace) && !k.throttled(t, c.end) {
			var ping time.Duration // rule 15: while the replies of others arrive, one shows whether the link is busy
			if slices.ContainsFunc(k.calls, func(other *call) bool { return other != c && other.at < c.end && other.end > t+grace-time.Second }) {
				ping = k.trips(1)
			}
			k.expect(graceBounds, c, c.end >= t+grace && c.end <= t+grace+ping, "it ended at T%+v", (c.end - t).Seconds())
		}
	}
}

// secondAttemptDue is when a server must have read an overdue poll's second attempt.
// That needs no leader, but it does need connections that work.
func (h *history) secondAttemptDue(c *call) moment {
	due := h.overdueAt(c) + h.trips(2) + h.vetting() // the poll may have to dial first
	if c.refusals > 0 || h.someServer(c.at, due, func(s health) bool { return s.fails }) || h.moves(c.deadline()-dialStagger, due) > 0 {
		due += dialStagger + h.trips(2) + h.vetting() // for the dial of a trial (rule 14)
	}
	broken := func(server string) bool { return h.broken(server, c.deadline()-keepAlive-longestPause, due) }
	if h.throttled(c.at, due) || slices.ContainsFunc(h.addrs, broken) {
		return never
	}
	return due
}

var (
	contextEnds   = promise(5, "the context ends a call within 20 ms")
	contextCaps   = promise(5, "the context's deadline caps the wait")
	contextBlamed = promise(5, "a context's error means that the context ended")
	causeKept     = promise(5, "an error for lack of time wraps the last cause")
	watchEnds     = overRPC.promise(5, "a watch lasts until its context ends")
)

// contextEndsCall is rule 5.
func contextEndsCall(k *checker) {
	for _, c := range k.each(poll, read, write) {
		if c.contextEnd() <= c.end {
			k.expect(contextEnds, c, c.end <= c.contextEnd()+cancelWithin, "%v late", c.end-c.contextEnd())
			want := map[bool]error{true: context.Canceled, false: context.DeadlineExceeded}[c.cancelAfter > 0]
			k.expect(contextBlamed, c, c.err == nil || errors.Is(c.err, want), "the error is %v", c.err)
		} else {
			blamed := errors.Is(c.err, context.Canceled) || errors.Is(c.err, context.DeadlineExceeded)
			k.expect(contextBlamed, c, !blamed, "the error is %v", c.err)
		}
		// The last cause of a write in doubt is its missing reply.
		if c.refusals == endless && !c.inDoubt() && c.end > c.at+k.trips(2)+k.vetting() && k.quiet(c.at, c.end) {
			k.expect(causeKept, c, c.serverSaid() == c.refusal, "the error is %v", c.err)
		}
	}
	for _, c := range k.each(poll) {
		for r, left := range k.timedRequests(c) {
			if limit := k.contextLeft(c, r); r.blocks() && limit < waitFor(left) {
				k.expect(contextCaps, c, r.wait <= max(limit, 1), "asked for %v with %v left", r.wait, limit)
			}
		}
	}
	for _, c := range k.each(watch) {
		k.expect(watchEnds, c, c.end >= k.end && c.end <= k.end+cancelWithin, "it ended at %v, its context at %v", c.end, k.end)
	}
}

// contextLeft is the time from when r was sent until the deadline of c's context.
func (h *history) contextLeft(c *call, r request) time.Duration {
	if c.deadlineAfter == 0 {
		return never
	}
	return c.contextEnd() - (r.at - h.latency)
}

var (
	onlyIncurable = promise(6, "what retrying can cure is not returned")
	incurableFast = promise(6, "what retrying cannot cure returns at once and names the cause")
	failsOver     = promise(6, "the first failover is immediate")
	shortPauses   = promise(6, "a pause lasts at most 1 s")
	noSpin        = promise(6, "no call sends more than 30 requests in a second")
	calmDials     = promise(6, "no server is dialled more than 20 times in 5 s while the list stays the same")
	outageHidden  = overRPC.promise(6, "a watch yields no error for an outage shorter than Grace")
)

// failuresAreRetried is rule 6.
func failuresAreRetried(k *checker) {
	for _, c := range k.each(poll, read, write) {
		k.checkError(c)
		k.checkPauses(c)
	}
	for _, c := range k.each(poll) {
		k.checkFailover(c)
	}
	for _, c := range k.each(poll, read, write, watch) {
		if len(c.requests) > 1 {
			k.expect(noSpin, c, !spins(c.requests), "%d requests in all", len(c.requests))
		}
	}
	for _, c := range k.each(watch) {
		k.checkOutages(c)
	}
	k.checkDialRate()
}

func (k *checker) checkError(c *call) {
	if c.contextEnd() <= c.end {
		return
	}
	incurable := c.incurable != "" && strings.HasSuffix(c.serverSaid(), c.incurable)
	if c.err != nil {
		k.expect(onlyIncurable, c, incurable || c.inDoubt() || errors.Is(c.err, rpc.ErrUnavailable), "the error is %v", c.err)
	}
	// A dial, the request, and for a stale read that is denied, the leader's word, perhaps on a new connection.
	if due := c.at + k.trips(3) + k.vetting() + k.newConn(); c.incurable != "" && k.quiet(c.at, due) && due < c.contextEnd() {
		k.expect(incurableFast, c, incurable && c.end <= due, "%v after %v", c.err, c.end-c.at)
	}
}

func (k *checker) checkPauses(c *call) {
	for i := range min(c.refusals, len(c.requests)) {
		refused, next := c.requests[i].at, c.end
		if i+1 < len(c.requests) {
			next = c.requests[i+1].at
		}
		most := longestPause + k.trips(2)
		if i > 0 && k.servers > 1 {
			most += k.trips(2) + k.vetting() // for the dial of a trial (rule 14)
		}
		if k.quiet(c.at, next) {
			k.expect(shortPauses, c, next-refused <= most, "%v after refusal %d", next-refused, i+1)
		}
	}
}

// checkFailover looks at a parked poll whose server hangs up when all else is well.
func (k *checker) checkFailover(c *call) {
	for i, p := range k.phases {
		due := p.since + k.trips(2) + k.vetting() + k.newConn() // the news, a dial, and the request, which others may overtake
		if p.cause != kill && p.cause != disconnect || !p.sameLeader || !anyLeader.and(noneGrey).met(p) || due >= min(c.end, k.phaseEnd(i)) ||
			p.since < k.ready(c)+time.Second || !k.quiet(p.since-time.Second, p.since-1) {
			continue
		}
		// Over HTTP, a hang-up on a connection that is being pinged passes for a refusal. The poll then takes a turn (rule 21).
		next := slices.IndexFunc(c.requests, func(r request) bool { return r.at >= p.since })
		tookTurn := k.over == overHTTP && next >= 0 && !c.requests[next].blocks() && c.requests[next].at < min(c.deadline(), due+dialStagger)
		if k.isOn(c, p.victims, p.since-1) && !tookTurn {
			k.expect(failsOver, c, k.lastRequest(c, due).at >= p.since, "nothing was sent again by %v", due)
		}
	}
}

func (k *checker) checkOutages(c *call) {
	for _, r := range c.results {
		if r.err != nil {
			// Had the cluster been fit at any time in the last Grace, the outage would have ended there.
			fit := k.dueBy(max(r.at-grace, k.ready(c)), k.trips(2), anyLeader)
			k.expect(outageHidden, c, r.at >= c.at+grace && r.at <= fit, "%v at %v", r.err, r.at)
		}
	}
}

func (k *checker) checkDialRate() {
	const most, within = 20, 5 * time.Second
	times := map[string][]moment{}
	for _, d := range k.dials {
		times[d.server] = append(times[d.server], d.at)
		relisted := slices.ContainsFunc(k.during(d.at-within, d.at), func(p phase) bool { return p.cause == unlist || p.cause == relist })
		if all := times[d.server]; len(all) > 1 && !relisted {
			k.expect(calmDials, nil, len(all) <= most || d.at-all[len(all)-most-1] > within, "%s at %v", d.server, d.at)
		}
	}
}

// spins reports whether more than 30 requests came in one second.
func spins(requests []request) bool {
	const most = 30
	for i := most; i < len(requests); i++ {
		if requests[i].at-requests[i-most].at < time.Second {
			return true
		}
	}
	return false
}
