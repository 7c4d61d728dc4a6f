package simulation

import (
	"errors"
	"slices"
	"time"

	"github.com/punctual/punctual/rpc"
)

// What begins a phase, beside a fault.
const (
	abandon    faultKind = "abandon polls"
	falseAlarm faultKind = "false alarm"
	restart    faultKind = "restart"
	heal       faultKind = "heal"
	relist     faultKind = "relist"
)

// health is what is wrong with one server.
type health struct {
	dead, frozen, cut, isolated bool
	behind, denies              bool // in its stale reads
	unlisted                    bool
	fails, hangs, slow          bool // it answers pings and names the leader all the same
}

func (h *health) suffer(kind faultKind) {
	switch kind {
	case kill:
		h.dead, h.frozen = true, false
	case freeze:
		h.frozen = !h.dead
	case partition:
		h.cut = true
	case isolate:
		h.isolated = true
	case lag, empty:
		h.behind = true
	case denyStale:
		h.denies = true
	case failCalls:
		h.fails = true
	case hangCalls:
		h.hangs = true
	case throttle:
		h.slow = true
	case unlist:
		h.unlisted = true
	}
}

func (h health) votes() bool  { return !h.dead && !h.frozen && !h.isolated }
func (h health) sick() bool   { return h.fails || h.hangs }
func (h health) grey() bool   { return h.sick() || h.slow }
func (h health) silent() bool { return h.frozen || h.cut }
func (h health) serves() bool { return !h.dead && !h.silent() && !h.unlisted && !h.sick() }

// phase is the time from one fault, or the end of one, to the next.
type phase struct {
	since      moment
	cause      faultKind
	victims    []string
	servers    []health
	suspended  bool // by loseLeader
	sameLeader bool // one leader could commit before the phase began, and still can
	leader     string
	leaderless bool // as it began

	// When the client must have a server that works again, and one that knows the leader.
	reconnected, recovered moment
}

func (w *world) current() phase { return w.phases[len(w.phases)-1] }

func (w *world) transition(kind faultKind, victims []string, change func(*health)) {
	leader := w.cluster.Leader()
	w.mu.Lock()
	defer w.mu.Unlock()
	servers := slices.Clone(w.current().servers)
	for i := range servers {
		if slices.Contains(victims, w.addrs[i]) {
			change(&servers[i])
		}
		if h := &servers[i]; kind == rebuild {
			h.dead, h.frozen, h.behind = false, false, false
		}
	}
	if !slices.ContainsFunc(servers, func(h health) bool { return !h.unlisted }) {
		servers = w.current().servers // a client must keep one server
	}
	if kind == rebuild {
		victims = w.addrs
	}
	w.enter(kind, servers, victims...)
	w.phases[len(w.phases)-1].leader = leader
}

// enter begins a phase. The caller holds w.mu.
func (w *world) enter(kind faultKind, servers []health, victims ...string) {
	suspended := kind == loseLeader || w.current().suspended && kind != elect
	w.phases = append(w.phases, phase{since: w.now(), cause: kind, victims: victims, servers: servers, suspended: suspended, sameLeader: true})
	w.note("%s %v", kind, victims)
}

// markFalseAlarms begins a phase wherever c saw something that the client cannot
// tell from a fault, and which makes it move: a planned "no leader", or a write
// between a stale answer and the leader's, which makes the server look behind.
func (w *world) markFalseAlarms(c *call) {
	mark := func(t moment) {
		i := w.phaseAt(t)
		w.phases = slices.Insert(w.phases, i+1, phase{
			since: t, cause: falseAlarm, servers: w.phases[i].servers, suspended: w.phases[i].suspended, sameLeader: true,
		})
	}
	if c.refusal == noLeader {
		for _, r := range c.requests[:min(c.refusals, len(c.requests))] {
			mark(r.at)
		}
	}
	if errors.Is(c.err, rpc.ErrNoLeader) && len(c.applied) > 0 {
		mark(c.end)
	}
	var stale []served // since the leader's last answer; a poll that was given up runs again at each write
	for _, s := range c.served {
		if s.options.AllowStale {
			stale = append(stale, s)
		} else if s.confirms() {
			if slices.ContainsFunc(stale, func(before served) bool { return w.indexes[s.version] > w.indexes[before.version] }) {
				mark(s.at)
			}
			stale = nil
		}
	}
}

func (w *world) noteLeader() {
	leader := w.cluster.Leader()
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &w.phases[len(w.phases)-1]
	p.leaderless = leader == ""
	if p.sameLeader = leader != "" && leader == p.leader; !p.sameLeader {
		w.note("the leader was %q and is %q", p.leader, leader)
	}
}

func (p phase) count(is func(health) bool) int { return count(p.servers, is) }

// traps counts the servers that take time to find out: they neither work nor refuse.
func (p phase) traps() int {
	return p.count(func(h health) bool { return !h.unlisted && (h.silent() || h.isolated && !h.dead) })
}

func (h *history) phaseAt(t moment) int {
	i := len(h.phases) - 1
	for i > 0 && h.phases[i].since > t {
		i--
	}
	return i
}

func (h *history) phaseEnd(i int) moment {
	if i+1 < len(h.phases) {
		return h.phases[i+1].since
	}
	return never
}

// during returns the phases that overlap a stretch of time, ends included.
func (h *history) during(from, to moment) []phase {
	return h.phases[h.phaseAt(from-1) : h.phaseAt(to)+1]
}

func (h *history) healthOf(server string, p phase) health {
	return p.servers[slices.Index(h.addrs, server)]
}

// ever reports whether server was in some state at any time between two moments.
func (h *history) ever(server string, from, to moment, is func(health) bool) bool {
	return slices.ContainsFunc(h.during(from, to), func(p phase) bool { return is(h.healthOf(server, p)) })
}

func (h *history) someServer(from, to moment, is func(health) bool) bool {
	return slices.ContainsFunc(h.during(from, to), func(p phase) bool { return p.count(is) > 0 })
}

func (h *history) throttled(from, to moment) bool {
	return h.someServer(from, to, func(s health) bool { return s.slow })
}

// broken reports whether anything could have failed a connection to server.
func (h *history) broken(server string, from, to moment) bool {
	return slices.ContainsFunc(h.during(from, to), func(p phase) bool {
		s := h.healthOf(server, p)
		hungUp := p.cause == disconnect || p.cause == restart || p.cause == rebuild
		return s.dead || s.silent() || hungUp && p.since >= from && slices.Contains(p.victims, server)
	})
}

// heldUp reports whether a fault could have delayed r.
func (h *history) heldUp(r request) bool {
	const slowRequest = 10 * time.Millisecond // one that is on a slow link when it heals arrives no sooner for that
	sent := r.at - h.trips(1)
	return h.ever(r.server, sent, r.at, health.silent) || h.ever(r.server, sent-slowRequest, r.at, func(s health) bool { return s.slow })
}
