package simulation

import "slices"

var (
	oneConn        = overRPC.promise(11, "at rest the client has one connection, and after Close none")
	probesOnly     = overHTTP.promise(11, "at rest the client has only its two probes' connections and those of polls that a server holds, and after Close none")
	sharedDial     = promise(11, "callers share one dial")
	firstPreferred = overHTTP.promise(11, "the first server is dialled first, and used again once it is well")
	// randomChoice is a claim about many schedules, which the tally checks.
	randomChoice = overRPC.promise(11, "the first server is chosen at random")
)

// oneServerAtATime is rule 11.
func oneServerAtATime(k *checker) {
	unclosed := k.openAt(never - 1)
	k.expect(oneConn, nil, (k.openAtEnd <= 1 || k.openAtEnd == 2 && k.inTrial(k.end)) && unclosed == 0, "%d were open at the end, and %d after Close", k.openAtEnd, unclosed)
	open, most := k.openAt(k.end), 2+3*k.returns(k.end-idleFor, k.end)
	k.expect(probesOnly, nil, open <= most && unclosed == 0, "%d were open at the end, and %d after Close", open, unclosed)

	for i, d := range k.dials {
		if k.quiet(d.at, d.at) && !k.hadGrounds(d.at, d.at) && !k.isReturn(d) {
			k.expect(sharedDial, nil, i == 0 || d.at >= rebalance || !k.quiet(k.dials[i-1].at, d.at), "a second dial at %v", d.at)
		}
	}
	if k.over == overHTTP {
		k.checkPreference()
	}
}

func (k *checker) checkPreference() {
	first := k.addrs[k.first]
	k.expect(firstPreferred, nil, k.dials[0].server == first, "%s was dialled before %s", k.dials[0].server, first)
	for _, c := range k.calls {
		for _, r := range c.requests {
			// A trial goes elsewhere, and a server that was left for its answers is avoided for longer.
			since := r.at - returnEvery - k.trips(3) - k.vetting()
			left := slices.ContainsFunc(k.left, func(d departure) bool { return d.server == first && d.at <= r.at+timeout })
			reconnected := since > 0 && k.openAt(since) == 0 && !k.quiet(0, since) // its 5 s count from that dial
			if since > 0 && k.quiet(since, r.at) && !left && !reconnected && !k.hadGrounds(r.at-k.latency, r.at) {
				k.expect(firstPreferred, c, r.server == first, "%s was asked at %v", r.server, r.at)
			}
		}
	}
}

// isReturn reports whether d goes back to the first server from another. Over RPC none does.
func (h *history) isReturn(d dial) bool {
	connected := func(other string) bool { return other != d.server && h.connectedTo(other, d.at) }
	// A server that is not in use may have hung up on every connection.
	leaves := func(l departure) bool {
		return l.server != d.server && d.at <= l.at && l.at <= d.at+h.trips(2)+h.vetting()
	}
	return h.over == overHTTP && d.server == h.addrs[h.first] && (slices.ContainsFunc(h.addrs, connected) || slices.ContainsFunc(h.left, leaves))
}

// returns counts the returns that could have moved the client between two moments.
func (h *history) returns(from, to moment) int {
	return count(h.dials, func(d dial) bool { return from-h.trips(3)-h.vetting() <= d.at && d.at <= to && h.isReturn(d) })
}

var (
	onlyFailures = promise(12, "only a transport failure retires a connection")
	connsLast    = promise(12, "timeouts, cancellations and server errors close no connection")
)

// onlyFailureRetires is rule 12.
func onlyFailureRetires(k *checker) {
	for _, r := range k.retired {
		if r.at < k.end {
			k.expect(onlyFailures, nil, k.hadFailed(r), "%s at %v: %v", r.server, r.at, r.err)
		}
	}
	for _, c := range k.conns {
		until := min(c.closed, k.end, rebalance)
		returned := c.server != k.addrs[k.first] && k.returns(c.opened, c.closed) > 0
		// To close a request's own connection is the only way to give the request up.
		if !c.forCall && k.quiet(c.opened, until) && !k.hadGrounds(c.opened, until) && !k.inTrial(c.opened) && !returned {
			k.expect(connsLast, nil, c.closed >= min(k.end, rebalance), "%s was closed at %v", c.server, c.closed)
		}
	}
}

// hadFailed reports whether a fault touched the connection that was retired.
func (h *history) hadFailed(r retirement) bool {
	if h.over == overHTTP {
		return h.broken(r.server, h.failedSince(r), r.at)
	}
	// The connection is one of those to that server which had not closed before.
	return slices.ContainsFunc(h.conns, func(c *conn) bool {
		return c.server == r.server && c.opened <= r.at && r.at <= c.closed+h.trips(1) && h.broken(c.server, c.opened, r.at)
	})
}

// failedSince is the earliest that the failure behind r can have been, over HTTP. Writes in
// flight put a retirement off, and so do reads that wait for the next dial (rule 17).
func (h *history) failedSince(r retirement) moment {
	since := r.at
	dialled := slices.ContainsFunc(h.dials, func(d dial) bool { return r.at-longestPause-h.trips(2)-h.vetting() <= d.at && d.at < r.at })
	for _, c := range h.calls {
		if (c.kind == write || dialled) && c.at <= r.at && r.at <= c.end {
			since = min(since, c.at)
		}
	}
	return since - h.trips(1)
}

var (
	leavesServer = overRPC.promise(13, "no request goes to a server that was removed")
	movesPolls   = overRPC.promise(13, "a poll parked on a server that is removed is sent again")
	shedsPolls   = overRPC.promise(13, "past 1,024 abandoned polls the client makes a fresh connection")
	writesFinish = promise(13, "a write is Unknown only if its own connection, server or caller failed it")
)

// moveRetiresNothing is rule 13.
func moveRetiresNothing(k *checker) {
	unlisted := func(h health) bool { return h.unlisted }
	for _, c := range k.calls {
		for _, r := range c.requests {
			if k.phases[k.phaseAt(r.at)].count(unlisted) > 0 && !k.heldUp(r) {
				listed := k.ever(r.server, r.at-k.latency, r.at, func(h health) bool { return !h.unlisted })
				k.expect(leavesServer, c, listed, "%s was asked at %v", r.server, r.at)
			}
		}
	}
	for _, c := range k.each(poll, watch) {
		k.checkRemovals(c)
	}
	for _, c := range k.each(write) {
		if server := c.failedOn(); c.inDoubt() {
			outOfTime := c.end >= c.contextEnd() || k.over == overRPC && c.end >= c.at+timeout
			k.expect(writesFinish, c, slices.Contains(k.addrs, server) &&
				(c.serverSaid() != "" || outOfTime || k.broken(server, c.at-k.trips(1), c.end)), "%v", c.err)
		}
	}
	k.checkCrowd()
}

func (k *checker) checkRemovals(c *call) {
	for i, p := range k.phases {
		if p.cause != unlist || !k.healthOf(p.victims[0], p).unlisted {
			continue
		}
		if due := k.dueBy(p.since, k.trips(1), anyLeader); k.ready(c) <= due && due < min(c.end, k.end, k.phaseEnd(i)) {
			k.expect(movesPolls, c, !k.isOn(c, p.victims[:1], due), "still on %s at %v", p.victims[0], due)
		}
	}
}

func (k *checker) checkCrowd() {
	// The limit is on top of the most calls that were in flight at once.
	// A sick server parks none of them, and a restore releases them.
	end := k.crowdAt + waves*waveLength
	released := func(p phase) bool { return p.cause == restore || p.count(health.grey) > 0 }
	if k.crowdRequests > maxAbandoned+3*waveSize && !slices.ContainsFunc(k.during(k.crowdAt, end), released) {
		dialled := slices.ContainsFunc(k.dials, func(d dial) bool { return d.at > k.crowdAt+waveLength && d.at < end })
		left := slices.ContainsFunc(k.left, func(d departure) bool { return d.at > k.crowdAt+waveLength && d.at <= end }) // at the last wave, with no call to dial for
		k.expect(shedsPolls, nil, dialled || left, "%d on one connection", k.crowdRequests)
	}
}
