package simulation

import "slices"

// These take the place of claims that are made over RPC only.
var (
	retriesUntilTimeout = overHTTP.promise(1, "a call that does not block is retried until Timeout, and only an attempt then in flight goes on")
	probesOnly          = overHTTP.promise(11, "at rest the client has only its two probes' connections, and after Close none")
	firstPreferred      = overHTTP.promise(11, "the first server is dialled first, and used again once it is well")
)

func (k *checker) checkLastAttempt(c *call) {
	due := c.at + timeout
	k.expect(retriesUntilTimeout, c, c.end >= due, "it gave up after %v", c.end-c.at)
	if last := k.lastRequest(c, never); last.Server != "" {
		sent := k.momentOf(last.Time) - k.latency
		k.expect(retriesUntilTimeout, c, sent <= due, "a request was sent at %v", sent)
	}
	answered := k.dueBy(due, k.trips(1), flawless)
	k.expect(retriesUntilTimeout, c, c.end <= answered, "its last attempt was due at %v", answered)
}

func (k *checker) checkHTTPConnections() {
	// The servers' count will not do: they keep the connection of an abandoned poll until its wait ends.
	open, most := k.openAt(k.end), 2+2*k.returns(k.end, k.end)
	k.expect(probesOnly, nil, open <= most && k.openAt(never-1) == 0, "%d were open at the end, and %d after Close", open, k.openAt(never-1))

	first := k.addrs[k.first]
	k.expect(firstPreferred, nil, k.dials[0].server == first, "%s was dialled before %s", k.dials[0].server, first)
	for _, c := range k.calls {
		for _, r := range c.requests {
			// A trial goes elsewhere, and a server that was left for its answers is avoided for longer.
			arrived := k.momentOf(r.Time)
			since := arrived - returnEvery - k.trips(3)
			left := slices.ContainsFunc(k.left, func(d departure) bool { return d.server == first && d.at <= arrived+timeout })
			if since > 0 && k.quiet(since, arrived) && !left && !k.hadGrounds(arrived-k.latency, arrived) {
				k.expect(firstPreferred, c, r.Server == first, "%s was asked at %v", r.Server, arrived)
			}
		}
	}
}

func (k *checker) openAt(t moment) (n int) {
	for _, c := range k.conns {
		if c.opened <= t && t < c.closed {
			n++
		}
	}
	return n
}

// isReturn reports whether d goes back to the first server from another. Over RPC none does.
func (k *checker) isReturn(d dial) bool {
	connected := func(other string) bool { return other != d.server && k.connectedTo(other, d.at) }
	// A server that is not in use may have hung up on every connection.
	leaves := func(l departure) bool { return l.server != d.server && d.at <= l.at && l.at <= d.at+k.trips(2) }
	return k.over == overHTTP && d.server == k.addrs[k.first] && (slices.ContainsFunc(k.addrs, connected) || slices.ContainsFunc(k.left, leaves))
}

// returns counts the returns that could have moved the client between two moments.
func (k *checker) returns(from, to moment) (n int) {
	for _, d := range k.dials {
		if from-k.trips(3) <= d.at && d.at <= to && k.isReturn(d) {
			n++
		}
	}
	return n
}

// returnedFrom reports whether c's server was left for the first one.
func (k *checker) returnedFrom(c *conn) bool {
	return c.server != k.addrs[k.first] && k.returns(c.opened, c.closed) > 0
}

// failedSince is the earliest that the failure behind r can have been. Writes in flight put a retirement off,
// and so do reads that wait for the next dial (rule 17).
func (k *checker) failedSince(r retirement) moment {
	since := r.at
	dialled := slices.ContainsFunc(k.dials, func(d dial) bool { return r.at-longestPause-k.trips(2) <= d.at && d.at < r.at })
	for _, c := range k.calls {
		if (c.kind == write || dialled) && c.at <= r.at && r.at <= c.end {
			since = min(since, c.at)
		}
	}
	return since - k.roundTrip()
}
