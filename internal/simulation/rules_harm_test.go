package simulation

import "slices"

var (
	sameCaller  = overHTTP.promise(20, "while ACLs are on, a request with no token goes only to the agent that it names")
	holderStays = overHTTP.promise(20, "a holder's request goes only to the agent that it names")
	holderTold  = overHTTP.promise(20, "a holder's poll fails when its agent does, or within KeepAlive of its silence")
)

// doesNoHarm is rule 20.
func doesNoHarm(k *checker) {
	own := k.addrs[k.first]
	for _, c := range k.calls {
		elsewhere := slices.ContainsFunc(c.requests, func(r request) bool { return r.server != own })
		if k.acls && !c.hasToken {
			k.expect(sameCaller, c, !elsewhere, "its agent is %s", own)
		}
		if !c.holder {
			continue
		}
		k.expect(holderStays, c, !elsewhere, "its agent is %s", own)
		if due := k.outageDue(c); c.kind == poll && due < never {
			k.expect(holderTold, c, c.end <= due, "it had to hear by %v", due)
		}
	}
}

// outageDue is when a holder must have heard of the first failure of its agent that lasted until then, or never.
func (h *history) outageDue(c *call) moment {
	own := h.addrs[h.first]
	for _, p := range h.during(c.at, c.end) {
		from, s := max(p.since, c.at), h.healthOf(own, p)
		if h.ever(own, from-keepAlive, from, func(s health) bool { return s.slow || s.cut && s.dead }) || !s.dead && !s.silent() {
			continue
		}
		due := from + h.trips(2)
		if h.ever(own, from, due, health.silent) {
			due += keepAlive
		}
		if slices.ContainsFunc(h.dials, func(d dial) bool { return d.at < from && from <= d.at+h.vetting() }) {
			due += dialStagger/2 + h.trips(2) // the dial waits that long to hear what the agent is
		}
		if !h.ever(own, from+1, due, func(s health) bool { return !s.dead && !s.silent() }) {
			return due
		}
	}
	return never
}
