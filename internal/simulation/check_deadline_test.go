package simulation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

var (
	waitRemains   = promise(1, "no request asks to wait past T")
	ownReply      = promise(1, "a reply is one that a server made for this call, whole and unmixed")
	retriesToEnd  = overRPC.promise(1, "a call that does not block is retried until Timeout, and no longer")
	answeredSoon  = promise(1, "a call that does not block is answered once a server can")
	notEarly      = promise(2, "an unchanged poll does not return before T")
	onTime        = promise(2, "a poll returns by T + Slack + a round trip while a server can answer")
	saidByServer  = promise(4, "'nothing changed' was said by a server at T")
	jitterAllowed = promise(3, "a request asks for min(r, (r + Slack) * 16/17)")
	fewRequests   = promise(3, "an undisturbed poll costs few requests")
	lateNoBlock   = promise(4, "a request sent from T on has no index")
	graceBounds   = promise(4, "a poll ends by T + Grace, and is unavailable no sooner")
	contextEnds   = promise(5, "the context ends a call within 20 ms")
	contextCaps   = promise(5, "the context's deadline caps the wait")
	contextBlamed = promise(5, "a context's error means that the context ended")
	onlyIncurable = promise(6, "what retrying can cure is not returned")
	incurableFast = promise(6, "what retrying cannot cure returns at once and names the cause")
	shortPauses   = promise(6, "a pause lasts at most 1 s")
	noSpin        = promise(6, "no call sends more than 30 requests in a second")
	causeKept     = promise(5, "an error for lack of time wraps the last cause")
	asksAgain     = promise(4, "a poll with no reply by T + Slack has sent a request that does not block")
	failsOver     = promise(6, "the first failover is immediate")
)

func endedByContext(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// checkEnd checks why a call other than a watch ended.
func (k *checker) checkEnd(c *call) {
	inDoubt := c.kind == write && rpc.OutcomeOf(c.err) == rpc.Unknown // then the last cause is the missing reply
	if c.refusals == endless && !inDoubt && c.end > c.at+k.trips(2) && k.quiet(c.at, c.end) {
		var said *rpc.ServerError
		k.expect(causeKept, c, errors.As(c.err, &said) && said.Message == c.refusal, "the error is %v", c.err)
	}
	if c.contextEnd() <= c.end {
		k.expect(contextEnds, c, c.end <= c.contextEnd()+cancelWithin, "%v late", c.end-c.contextEnd())
		want := map[bool]error{true: context.Canceled, false: context.DeadlineExceeded}[c.cancelAfter > 0]
		k.expect(contextBlamed, c, c.err == nil || errors.Is(c.err, want), "the error is %v", c.err)
		return
	}
	// A dial that timed out may be the last cause, and that too is a DeadlineExceeded.
	k.expect(contextBlamed, c, !endedByContext(c.err) || errors.Is(c.err, rpc.ErrUnavailable), "the error is %v", c.err)

	var said *rpc.ServerError
	incurable := c.incurable != "" && errors.As(c.err, &said) && strings.HasSuffix(said.Message, c.incurable)
	if c.err != nil {
		k.expect(onlyIncurable, c, incurable || inDoubt || errors.Is(c.err, rpc.ErrUnavailable), "the error is %v", c.err)
	}
	// A dial, the request, and for a stale read that is denied, the leader's word.
	if due := c.at + k.trips(3); c.incurable != "" && k.quiet(c.at, due) && due < c.contextEnd() {
		k.expect(incurableFast, c, incurable && c.end <= due, "%v after %v", c.err, c.end-c.at)
	}
}

func (k *checker) checkTimeout(c *call) {
	took := c.end - c.at
	gaveUp := errors.Is(c.err, rpc.ErrUnavailable) && c.end < c.contextEnd() &&
		(c.kind == read || rpc.OutcomeOf(c.err) == rpc.NotApplied)
	if gaveUp || took > timeout {
		k.expect(retriesToEnd, c, took == timeout, "it took %v", took)
		k.checkLastAttempt(c)
	}
	// A write cannot be sent again, so one that met a fault may have to wait.
	due := k.dueBy(k.ready(c), k.trips(2), anyLeader)
	if due < never && (c.kind == read || k.steady(c.at, due, flawless)) {
		k.expect(answeredSoon, c, c.end <= due, "it was due at %v", due)
	}
}

// checkWaits checks what each of a poll's requests asked for.
func (k *checker) checkWaits(c *call) {
	const rounding = time.Microsecond
	shortened := 0
	for _, r := range c.requests {
		arrived := k.momentOf(r.Time)
		if k.heldUp(r.Server, arrived) {
			continue // there is no telling when it was sent
		}
		sent := arrived - k.latency
		remains := c.deadline() - sent
		if remains <= 0 {
			k.expect(lateNoBlock, c, r.MinQueryIndex == 0, "sent at %v with index %d", sent, r.MinQueryIndex)
			continue
		}
		if r.MinQueryIndex == 0 {
			continue
		}
		k.expect(waitRemains, c, r.Wait <= remains, "asked for %v with %v left", r.Wait, remains)
		want := min(remains, (remains+slack)*16/17)
		learned := r.Wait < want && k.learnedFromCuts(r.Wait)
		if learned {
			shortened++
		}
		if c.deadlineAfter > 0 && c.contextEnd()-sent < want {
			k.expect(contextCaps, c, r.Wait <= max(c.contextEnd()-sent, 1), "asked for %v with %v left", r.Wait, c.contextEnd()-sent)
			continue
		}
		if learned {
			continue
		}
		k.expect(jitterAllowed, c, (r.Wait-want).Abs() <= rounding, "asked for %v with %v left, not %v", r.Wait, remains, want)
	}
	if k.quiet(c.at, c.end) && c.refusals == 0 && !k.inDoubt(c) {
		// Each request leaves at most 1/17 of what remained, and a rival may join the last.
		most := 2 + shortened
		for left := c.wait; left > 16*slack; left /= 17 {
			most++
		}
		if slices.ContainsFunc(k.during(0, c.at)[1:], func(p phase) bool { return !p.sameLeader }) {
			most++ // a client that was idle learns of the new leader only now
		}
		if k.over == overHTTP && k.someServer(0, c.at, health.silent) {
			most++ // or that its leader checks no longer hang
		}
		most += k.groundedCalls(c.at, c.end) // a trial that is served moves the client
		most += k.returns(c.at, c.end)
		if c.end >= rebalance {
			most++
		}
		if k.maxWait > 0 {
			most += int(c.wait / k.maxWait)
		}
		k.expect(fewRequests, c, len(c.requests) <= most, "%d requests, more than %d", len(c.requests), most)
	}
}

// inDoubt reports whether some server gave c an answer that only the leader can confirm.
func (k *checker) inDoubt(c *call) bool {
	return slices.ContainsFunc(c.served, func(s served) bool { return k.needsConfirming(c.index, s) }) ||
		c.stale && slices.ContainsFunc(k.during(c.at, c.end), func(p phase) bool {
			return p.count(func(h health) bool { return h.denies }) > 0
		})
}

func (k *checker) checkDeadline(c *call) {
	t := c.deadline()
	if (errors.Is(c.err, rpc.ErrUnavailable) && c.end < c.contextEnd() || c.end > t+grace) && !k.throttled(t, c.end) {
		k.expect(graceBounds, c, c.end == t+grace || c.end > t+grace && c.end <= t+grace+k.busyAllowance(c, t+grace), "it ended at T%+v", (c.end - t).Seconds())
	}
	if c.incurable != "" {
		return
	}
	if c.err == nil && c.results[0].reply.Index == c.index {
		k.expect(notEarly, c, c.end >= t, "%v early", t-c.end)
		if s, ok := c.source(c.results[0].reply); ok && k.steady(s.at, c.end, anyServerUp) {
			k.expect(saidByServer, c, s.at+k.latency >= t, "the server spoke %v before T", t-s.at)
		}
	}

	needs, allowed := need(anyLeader), slack+k.trips(1+k.returns(t, c.end))
	switch {
	case k.inDoubt(c):
		allowed += k.trips(1) // for the leader's word
		if slices.ContainsFunc(c.ended, func(e client.AttemptEvent) bool { return errors.Is(e.Err, client.ErrSuperseded) }) {
			allowed += k.trips(1) // an overdue reply cut the first question short
		}
	case c.stale:
		needs = anyServerUp
	}
	if due := k.dueBy(max(t, k.ready(c)), allowed, needs); due < t+grace {
		k.expect(onTime, c, c.end <= due, "it ended at T%+v, and was due at T%+v", (c.end - t).Seconds(), (due - t).Seconds())
	}
}

// checkOverdue holds with or without a leader, so long as connections work.
func (k *checker) checkOverdue(c *call) {
	t := c.deadline()
	due := t + slack + k.trips(2) // the poll may have to dial first
	if slices.ContainsFunc(c.ended, func(e client.AttemptEvent) bool { return errors.As(e.Err, new(*rpc.ServerError)) }) {
		due += route.HeadStart + k.trips(2) // for the dial of a trial (rule 14)
	}
	if c.end <= due || k.throttled(c.at, due) || slices.ContainsFunc(k.addrs, func(server string) bool { return k.broken(server, t-keepAlive-longestPause, due) }) {
		return
	}
	last := k.lastRequest(c, due)
	k.expect(asksAgain, c, last.Server != "" && last.MinQueryIndex == 0, "its last request by %v was %+v", due, last)
}

// checkFailover looks at a parked poll whose server hangs up when all else is well.
func (k *checker) checkFailover(c *call) {
	for i, p := range k.phases {
		due := p.since + k.trips(2) // the news, a dial, and the request
		if p.cause != kill && p.cause != disconnect || !p.sameLeader || !anyLeader(p) || due >= min(c.end, k.phaseEnd(i)) ||
			p.since < k.ready(c)+time.Second || !k.quiet(p.since-time.Second, p.since-1) {
			continue
		}
		last := k.lastRequest(c, p.since-1)
		movedOn := slices.ContainsFunc(c.requests, func(r clustertest.Request) bool { return r.Time.After(last.Time) && k.momentOf(r.Time) < p.since })
		if slices.Contains(p.victims, last.Server) && !movedOn { // as over a slow link, which lastRequest leaves out
			k.expect(failsOver, c, k.momentOf(k.lastRequest(c, due).Time) >= p.since, "nothing was sent again by %v", due)
		}
	}
}

// lastRequest returns the last of c's requests that a server had read by t,
// leaving out those that a fault had held up.
func (k *checker) lastRequest(c *call, t moment) (last clustertest.Request) {
	for _, r := range c.requests {
		if arrived := k.momentOf(r.Time); arrived <= t && !k.heldUp(r.Server, arrived) {
			last = r
		}
	}
	return last
}

func (k *checker) checkRetries(c *call) {
	const most = 30
	if n := len(c.requests); n > 1 {
		spins := false
		for i := most; i < n; i++ {
			spins = spins || c.requests[i].Time.Sub(c.requests[i-most].Time) < time.Second
		}
		k.expect(noSpin, c, !spins, "%d requests in all", n)
	}
	for i := range min(c.refusals, len(c.requests)) {
		refused, next := k.momentOf(c.requests[i].Time), c.end
		if i+1 < len(c.requests) {
			next = k.momentOf(c.requests[i+1].Time)
		}
		if k.quiet(c.at, next) {
			trips := 2
			if i > 0 && k.servers > 1 {
				trips += 2 // for a trial's dial and its question who leads
			}
			k.expect(shortPauses, c, next-refused <= longestPause+k.trips(trips), "%v after refusal %d", next-refused, i+1)
		}
	}
}

// learnedFromCuts reports whether two polls were cut at about the age that makes httpapi ask for that wait.
// By chance, faults can look like a load balancer.
func (k *checker) learnedFromCuts(wait time.Duration) bool {
	age, cuts, exact := wait*5/4, 0, false
	for _, c := range k.calls {
		for _, e := range c.ended {
			if e.Err != nil && e.Duration >= age { // it may have waited for a connection first
				cuts++
				exact = exact || e.Duration <= age*9/8+k.trips(4)
			}
		}
	}
	return k.over == overHTTP && cuts >= 2 && exact
}

// busyAllowance is how long a wait that ends then may go on under rule 15, on a link that is not slow.
// Other calls' replies and a ping in flight can make it look busy for a moment.
func (k *checker) busyAllowance(c *call, at moment) time.Duration {
	others := slices.ContainsFunc(k.calls, func(other *call) bool { return other != c && other.at < at && other.end > at-time.Second })
	if k.latency == 0 || !others {
		return 0
	}
	return 500 * time.Millisecond
}
