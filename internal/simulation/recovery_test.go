package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/client"
)

// This file is the time that rules 2 and 14 give the client to find a server that can answer.

// need is what a call needs of the cluster.
type need struct {
	met    func(phase) bool
	leader bool // so an election delays it
}

var (
	// anyServerUp is enough for a stale read that raises no doubt.
	anyServerUp = need{func(p phase) bool { return p.count(health.serves) > 0 }, false}
	// anyLeader is a leader, and a server through which the client can reach it.
	anyLeader = need{func(p phase) bool {
		return !p.suspended && p.count(health.votes) > len(p.servers)/2 && p.count(func(h health) bool { return h.serves() && h.votes() }) > 0
	}, true}
	// flawless is a cluster with nothing wrong.
	flawless = need{func(p phase) bool { return !p.suspended && p.count(func(h health) bool { return h != health{} }) == 0 }, true}
)

func (n need) and(also func(phase) bool) need {
	return need{func(p phase) bool { return n.met(p) && also(p) }, n.leader}
}

func noneGrey(p phase) bool { return p.count(health.grey) == 0 }

// needsToHear is what c needs to be sure of hearing a change. A stale poll hears none from a follower that lags.
func (h *history) needsToHear(c *call) need {
	return anyLeader.and(func(p phase) bool {
		return !c.stale || !slices.ContainsFunc(c.requests, func(r request) bool { return h.healthOf(r.server, p).behind })
	})
}

// vetting is what a dial adds over HTTP: the server is asked what it is (rule 20), and a request may need a new connection.
func (h *history) vetting() time.Duration {
	if h.over == overHTTP && h.servers > 1 {
		return h.trips(2) + h.newConn()
	}
	return h.newConn()
}

// newConn is the ping that goes before a request on a new connection, over HTTP (rule 21).
func (h *history) newConn() time.Duration {
	if h.over == overHTTP {
		return h.trips(1)
	}
	return 0
}

// search is how long the client's dials may take to get past the servers that are silent or cut off.
func (h *history) search(p phase) time.Duration {
	return time.Duration(p.traps()) * (leaderCheck + dialStagger + h.trips(2) + h.vetting())
}

// breaksNothing are the causes of a phase that leave connections and the leader as they were.
var breaksNothing = []faultKind{lag, empty, denyStale, failCalls, hangCalls, throttle, abandon, falseAlarm}

// recovery is how long after phase i began the client may take to have a server that works, and one that knows the leader.
func (h *history) recovery(i int) (server, leader time.Duration) {
	if i == 0 {
		return 0, 0
	}
	p, before := h.phases[i], h.phases[i-1]
	switch {
	case h.spared(i):
	case slices.Contains(breaksNothing, p.cause):
		if server = max(h.trips(3), time.Millisecond); p.cause == abandon || p.cause == falseAlarm { // the client may move
			if server += h.search(p); p.traps() > 0 { // to one that is cut off, and has yet to notice
				server += keepAlive
			}
		}
	case p.cause == freeze || p.cause == partition || p.cause == isolate:
		server = keepAlive + h.search(p) + longestPause + h.trips(3)
	case before.traps() > 0:
		server = max(leaderCheck, h.search(p)) + longestPause + h.trips(3)
	default:
		server = longestPause + h.trips(3)
	}
	switch {
	case p.sameLeader || slices.Contains(breaksNothing, p.cause):
		return server, server
	case (p.cause == freeze || p.cause == isolate) && len(p.victims) == 1 && flawless.met(before) && !h.connectedTo(p.victims[0], p.since):
		return min(server, h.election+newLeaderWithin), h.election + newLeaderWithin
	}
	leader = leaderCheck + time.Duration(p.traps())*(leaderCheck+dialStagger) + longestPause + h.trips(3)
	if p.leaderless {
		leader += h.election
	}
	return server, max(server, leader)
}

// spared reports whether phase i began with nothing that concerns the client: it had
// recovered from all before, and neither its own server nor the leader was touched.
func (h *history) spared(i int) bool {
	p, before := h.phases[i], h.phases[i-1]
	touched := func(server string) bool { return h.connectedTo(server, p.since) }
	return p.sameLeader && len(p.victims) > 0 && p.cause != restore && !slices.ContainsFunc(p.victims, touched) &&
		anyLeader.met(before) && h.wellConnected(p.since) && h.recoveredBefore(i)
}

func (h *history) recoveredBefore(i int) bool {
	for _, p := range h.phases[:i] {
		if p.recovered > h.phases[i].since {
			return false
		}
	}
	return true
}

// wellConnected reports whether the client had a connection at t, and none to a server with a fault.
func (h *history) wellConnected(t moment) bool {
	p := h.phases[h.phaseAt(t)]
	faulty := func(server string) bool { return h.healthOf(server, p) != health{} && h.connectedTo(server, t) }
	return h.openAt(t) > 0 && !slices.ContainsFunc(h.addrs, faulty)
}

// markRecoveries works out when the client must have recovered from the start of each phase.
func (h *history) markRecoveries() {
	for i := range h.phases {
		p := &h.phases[i]
		server, leader := h.recovery(i)
		if server > 0 {
			server, leader = server+h.vetting(), leader+h.vetting()
		}
		p.reconnected, p.recovered = p.since+server, p.since+leader
	}
}

// settledFrom returns the first moment from t on at which the cluster meets n
// and the client has had the time to recover from every fault so far.
func (h *history) settledFrom(t moment, n need) moment {
	for i, p := range h.phases {
		if p.since > t {
			break
		}
		if t = max(t, p.reconnected); n.leader {
			t = max(t, p.recovered)
		}
		if !n.met(p) {
			t = max(t, h.phaseEnd(i))
		}
	}
	return t
}

// doneBy returns when some work must be done, if it can begin at t. Each fault makes it begin again.
func (h *history) doneBy(t moment, n need, work func(begin moment) (end moment)) moment {
	for {
		if t = h.settledFrom(t, n); t >= never {
			return never
		}
		next := h.phaseEnd(h.phaseAt(t))
		if end := work(t); end < next {
			return end
		}
		if t = next; t >= never {
			return never
		}
	}
}

// dueBy is doneBy for work that takes d while no server is sick or slow.
func (h *history) dueBy(t moment, d time.Duration, n need) moment {
	return h.doneBy(t, n.and(noneGrey), func(begin moment) moment { return begin + d })
}

// steady reports whether the cluster met n, and was settled, from one moment to another.
func (h *history) steady(from, to moment, n need) bool { return h.dueBy(from, to-from, n) == to }

// quiet reports whether nothing at all went wrong from one moment to another.
func (h *history) quiet(from, to moment) bool { return h.steady(from, to, flawless) }

// ready is when c can be expected to have a connection to a good server and to
// be past its planned refusals, if no further fault comes.
func (h *history) ready(c *call) moment {
	ready := c.at + h.trips(1) + h.vetting()
	if p := h.phases[h.phaseAt(c.at)]; p.traps() > 0 && !h.wellConnected(c.at) {
		ready += keepAlive + h.search(p) // an idle client has noticed nothing
	}
	if c.refusals == 0 {
		return ready
	}
	last := c.refusedUntil()
	meetsTrap := func(t moment) bool { return h.phases[h.phaseAt(t)].traps() > 0 }
	if c.refusals > 1 && last < never && (meetsTrap(last) || meetsTrap(last+longestPause)) { // its trial may go there
		last += longestTrialGap
	}
	return max(ready, last+h.search(h.phases[h.phaseAt(last)])+longestPause+h.trips(2)+h.vetting())
}

// answerDue is when c must have an answer that is there to be had from t on, and takes d to fetch.
func (h *history) answerDue(c *call, t moment, d time.Duration, n need) moment {
	t = max(t, h.ready(c))
	fetch := func(begin moment) moment { return h.overLink(begin) + d }
	due := h.doneBy(t, n, fetch)
	met := -1 // a client that stays with a sick server gains no time by it
	for _, r := range c.requests[min(c.refusals, len(c.requests)):] {
		i := h.phaseAt(r.at)
		resent := !h.phases[i].sameLeader && r.at <= h.phases[i].recovered // for the change of leader, so its wait begins again
		if (i > met || resent) && r.at <= due && h.healthOf(r.server, h.phases[i]).sick() {
			met, t = i, max(t, h.doneBy(h.doubtedAt(c, r), anyLeader, func(begin moment) moment { return h.trialsEnd(c, r, begin) }))
			due = max(due, h.doneBy(t, n, fetch))
		}
	}
	return due
}

// doubtedAt is when the client has grounds for a trial, after c's request r has met a sick server.
func (h *history) doubtedAt(c *call, r request) moment {
	i := h.phaseAt(r.at)
	if !h.healthOf(r.server, h.phases[i]).hangs {
		return r.at + longestPause + h.trips(2)
	}
	asked := r.at
	if r.blocks() {
		if asked = never; c.kind == poll {
			asked = h.overdueAt(c)
		}
	}
	for _, p := range h.phases[i:] {
		if !h.healthOf(r.server, p).hangs {
			return min(asked+silenceLimit, p.since)
		}
	}
	return asked + silenceLimit
}

// overdueAt is when a poll with no reply makes its second attempt (rule 4).
func (h *history) overdueAt(c *call) moment { return c.deadline() + slack + h.trips(1) }

// trialsEnd is when trials must have found a server that serves c, if its request r is grounds from t on.
// They may try every bad server first, and any earlier dial may have been a trial that made them back off.
func (h *history) trialsEnd(c *call, r request, t moment) moment {
	p := h.phases[h.phaseAt(t)]
	if p.count(health.sick) == 0 {
		return t
	}
	var last moment
	var gap time.Duration
	backOff := func(at moment) { last, gap = at, min(max(2*gap, time.Second), longestTrialGap) }
	for _, d := range h.dials[1:] {
		if d.at <= max(r.at, p.since) {
			backOff(d.at)
		}
	}
	for range p.count(health.sick) + p.traps() + h.trialsOutOfDate(c, t) {
		// A trial lasts up to twice its gap, and a gap has jitter. The call then has to end its pause.
		if free := last + min(2*gap, longestTrialGap*9/8); gap > 0 {
			t = max(t, free) + longestPause
		}
		backOff(t)
	}
	t += time.Duration(p.traps())*dialStagger + h.trips(3) + h.vetting()
	if slices.ContainsFunc(h.calls, func(other *call) bool { return other != c && other.failsTrials(c.at, t) }) {
		return never // one trial runs at a time, and those of that call show nothing
	}
	return t
}

// trialsOutOfDate is 1 if a trial of c was ended by the news of a change of leader that came before t.
func (h *history) trialsOutOfDate(c *call, t moment) int {
	changed := slices.ContainsFunc(h.during(0, t)[1:], func(p phase) bool { return !p.sameLeader })
	if changed && slices.ContainsFunc(c.ended, func(e client.AttemptEvent) bool {
		return e.Err != nil && strings.Contains(e.Err.Error(), "out of date")
	}) {
		return 1
	}
	return 0
}

// overLink is when a small message that is sent at t is past all that a slow link may have ahead of it.
func (h *history) overLink(t moment) moment {
	const smallCall = 1000 // bytes, at most, in a request and its reply
	if !h.throttled(t, t) {
		return t
	}
	calls := len(h.calls)
	if h.crowdAt > 0 && h.crowdAt <= t {
		calls += h.crowdRequests
	}
	return max(t, h.largeRepliesDue()) + time.Duration(calls*smallCall)*time.Second/bandwidth
}

// largeRepliesDue is when the large replies of a schedule must have crossed its slow link.
func (h *history) largeRepliesDue() (due moment) {
	total := 0
	for _, c := range h.calls {
		if c.padding > 0 {
			total, due = total+c.padding, max(due, c.deadline())
		}
	}
	return due + time.Duration(total)*time.Second*3/2/bandwidth
}

// moves counts the dials after the first that may have moved the client between two moments.
// Rule 11 says which dials there may be.
func (h *history) moves(from, to moment) int {
	return count(h.dials[min(1, len(h.dials)):], func(d dial) bool { return from-h.trips(3)-h.vetting() <= d.at && d.at <= to })
}

// hadGrounds reports whether a call that ran between two moments may have had grounds for a trial, with no server sick.
// Over RPC each call has a method of its own. Over HTTP they share one, so what befell earlier calls counts too.
func (h *history) hadGrounds(from, to moment) bool {
	return slices.ContainsFunc(h.calls, func(c *call) bool {
		grounds := c.refusals >= 2 && c.refusal != noLeader
		if h.over == overHTTP {
			failures := 0
			for _, other := range h.calls {
				if other.at <= to && (other.kind == write) == (c.kind == write) {
					failures += other.failures()
				}
			}
			grounds = grounds || failures >= 2 || h.someServer(0, to, health.sick)
		}
		return grounds && c.at <= to && from <= c.end
	})
}

// inTrial reports whether a trial that began before t may still be waiting for a call to take it over (rule 11).
func (h *history) inTrial(t moment) bool {
	return slices.ContainsFunc(h.dials[1:], func(d dial) bool { return d.at <= t && t <= d.at+longestTrialGap/2 && h.hadGrounds(d.at, d.at) })
}

// proofs is how many reads that do not block may have been added between two moments, to test a server (rule 14).
func proofs(from, to moment) int {
	if to < proofEvery {
		return 0
	}
	return 1 + int((to-max(from, proofEvery))/proofEvery)
}
