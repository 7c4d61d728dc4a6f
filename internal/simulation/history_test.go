package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// history is what happened in one run of a schedule. It is all that the checks see.
type history struct {
	schedule
	began time.Time
	addrs []string

	calls         []*call
	crowdRequests int    // how many of the crowd's polls reached a server
	end           moment // when the watches were stopped
	openAtEnd     int    // connections, as the servers counted them

	indexes  []uint64 // by the number of a version
	versions []version
	phases   []phase
	conns    []*conn
	dials    []dial
	retired  []retirement
	left     []departure
	loads    []load
	log      []entry
}

// request is one that a server read.
type request struct {
	server string
	at     moment
	index  uint64
	wait   time.Duration
	stale  bool
}

func (r request) blocks() bool { return r.index > 0 }

func (r request) String() string {
	return fmt.Sprintf("%s is asked: index %d, wait %v, stale %t", r.server, r.index, r.wait, r.stale)
}

// trips is the time for n round trips.
func (h *history) trips(n int) time.Duration { return time.Duration(2*n) * h.latency }

// lastRequest returns the last of c's requests that a server had read by t,
// leaving out those that a fault had held up.
func (h *history) lastRequest(c *call, t moment) (last request) {
	for _, r := range c.requests {
		if r.at <= t && !h.heldUp(r) {
			last = r
		}
	}
	return last
}

// isOn reports whether c was certainly on one of the servers at t. A request elsewhere leaves that in doubt
// if a fault held it up, or if it arrived at the same moment as the last, since either may have been sent first.
func (h *history) isOn(c *call, servers []string, t moment) bool {
	last := h.lastRequest(c, t)
	return slices.Contains(servers, last.server) &&
		!slices.ContainsFunc(c.requests, func(r request) bool { return last.at <= r.at && r.at <= t && !slices.Contains(servers, r.server) })
}

// versionEnd is when versions[i] stopped being the table's state.
func (h *history) versionEnd(i int) moment {
	if i+1 < len(h.versions) {
		return h.versions[i+1].since
	}
	return h.end
}

func (h *history) connectedTo(server string, t moment) bool {
	return slices.ContainsFunc(h.conns, func(c *conn) bool { return c.server == server && c.opened <= t && t <= c.closed })
}

// openAt counts the connections that the client had open, but for those that a server held a poll on.
func (h *history) openAt(t moment) int {
	return count(h.conns, func(c *conn) bool { return c.opened <= t && t < c.closed && (c.heldUntil <= t || t > h.end) })
}

func count[T any](all []T, is func(T) bool) (n int) {
	for _, v := range all {
		if is(v) {
			n++
		}
	}
	return n
}

// entry is a line of the story.
type entry struct {
	at     moment
	format string
	args   []any
}

// story tells what happened, with the details of one call if it is not nil.
func (h *history) story(c *call) string {
	log := slices.Clone(h.log)
	if c != nil {
		log = append(log, c.log...)
		for _, r := range c.requests {
			log = append(log, entry{r.at, "    %v", []any{r}})
		}
	}
	slices.SortStableFunc(log, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	text := fmt.Appendf(nil, "%v\n", h.schedule)
	for _, e := range log {
		text = fmt.Appendf(text, "%12.6f  %s\n", e.at.Seconds(), fmt.Sprintf(e.format, e.args...))
	}
	return string(text)
}
