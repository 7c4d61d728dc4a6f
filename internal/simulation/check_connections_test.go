package simulation

import (
	"slices"
	"time"
)

var (
	calmDials    = promise(6, "no server is dialled more than 20 times in 5 s while the list stays the same")
	oneConn      = overRPC.promise(11, "at rest the client has one connection, and after Close none")
	randomChoice = overRPC.promise(11, "the first server is chosen at random")
	sharedDial   = promise(11, "callers share one dial")
	onlyFailures = promise(12, "only a transport failure retires a connection")
	connsLast    = promise(12, "timeouts, cancellations and server errors close no connection")
	leavesServer = overRPC.promise(13, "no request goes to a server that was removed")
	movesPolls   = overRPC.promise(13, "a poll parked on a server that is removed is sent again")
	shedsPolls   = overRPC.promise(13, "past 1,024 abandoned polls the client makes a fresh connection")
)

func (k *checker) checkConnections() {
	unclosed := slices.ContainsFunc(k.conns, func(c *conn) bool { return c.closed == never })
	k.expect(oneConn, nil, k.openAtEnd <= 1 && !unclosed, "%d were open at the end; any left after Close: %t", k.openAtEnd, unclosed)

	times := map[string][]moment{}
	for i, d := range k.dials {
		times[d.server] = append(times[d.server], d.at)
		if all := times[d.server]; len(all) > 1 {
			calm := len(all) <= 20 || d.at-all[len(all)-21] > 5*time.Second
			// A new list of servers rightly starts the backoff afresh.
			relisted := slices.ContainsFunc(k.during(d.at-5*time.Second, d.at), func(p phase) bool { return p.cause == unlist || p.cause == relist })
			k.expect(calmDials, nil, calm || relisted, "%s at %v", d.server, d.at)
		}
		if k.quiet(d.at, d.at) && !k.hadGrounds(d.at, d.at) && !k.isReturn(d) {
			k.expect(sharedDial, nil, i == 0 || d.at >= rebalance || !k.quiet(k.dials[i-1].at, d.at), "a second dial at %v", d.at)
		}
	}

	for _, r := range k.retired {
		if r.at < k.end {
			k.expect(onlyFailures, nil, k.hadFailed(r), "%s at %v: %v", r.server, r.at, r.err)
		}
	}
	for _, c := range k.conns {
		if c.forCall { // to close it is the only way to give its request up
			continue
		}
		if until := min(c.closed, k.end, rebalance); k.quiet(c.opened, until) && !k.hadGrounds(c.opened, until) && !k.returnedFrom(c) {
			k.expect(connsLast, nil, c.closed >= min(k.end, rebalance), "%s was closed at %v", c.server, c.closed)
		}
	}

	for _, c := range k.calls {
		k.checkRemovals(c)
	}

	// The limit is on top of the most calls that were in flight at once.
	// A sick server parks none of them, and a restore releases them.
	end := k.crowdAt + waves*waveLength
	released := func(p phase) bool { return p.cause == restore || p.count(health.grey) > 0 }
	if n := len(k.cluster.Requests(crowdMethod)); n > maxAbandoned+3*waveSize && !slices.ContainsFunc(k.during(k.crowdAt, end), released) {
		dialled := slices.ContainsFunc(k.dials, func(d dial) bool { return d.at > k.crowdAt+waveLength && d.at < end })
		k.expect(shedsPolls, nil, dialled, "%d on one connection", n)
	}
}

// hadFailed reports whether a fault touched the connection that was retired.
func (k *checker) hadFailed(r retirement) bool {
	if k.over == overHTTP {
		return k.broken(r.server, k.failedSince(r), r.at)
	}
	// The connection is one of those to that server which had not closed before.
	return slices.ContainsFunc(k.conns, func(c *conn) bool {
		return c.server == r.server && c.opened <= r.at && r.at <= c.closed+k.roundTrip() && k.broken(c.server, c.opened, r.at)
	})
}

func (k *checker) checkRemovals(c *call) {
	for _, r := range c.requests {
		arrived := k.momentOf(r.Time)
		removed := !slices.ContainsFunc(k.during(arrived-k.latency, arrived), func(p phase) bool { return !k.healthOf(r.Server, p).unlisted })
		if k.phases[k.phaseAt(arrived)].count(func(h health) bool { return h.unlisted }) > 0 && !k.heldUp(r.Server, arrived) {
			k.expect(leavesServer, c, !removed, "%s was asked at %v", r.Server, arrived)
		}
	}
	if c.kind != poll && c.kind != watch {
		return
	}
	for i, p := range k.phases {
		due := k.dueBy(p.since, k.trips(1), anyLeader)
		if p.cause != unlist || !k.healthOf(p.victims[0], p).unlisted || due >= min(c.end, k.end, k.phaseEnd(i)) || due < k.ready(c) {
			continue
		}
		last := k.lastRequest(c, due).Server
		k.expect(movesPolls, c, last != p.victims[0], "still on %s at %v", last, due)
	}
}
