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

func (h health) votes() bool   { return !h.dead && !h.frozen && !h.isolated }
func (h health) grey() bool    { return h.fails || h.hangs || h.slow }
func (h health) silent() bool  { return h.frozen || h.cut }
func (h health) answers() bool { return !h.dead && !h.silent() && !h.unlisted }

// phase is the time from one fault, or the end of one, to the next.
type phase struct {
	since      moment
	cause      faultKind
	victims    []string
	servers    []health
	suspended  bool // by loseLeader
	sameLeader bool // one leader could commit before the phase began, and still can
	leader     string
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
			mark(w.momentOf(r.Time))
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
	if p.sameLeader = leader != "" && leader == p.leader; !p.sameLeader {
		w.note("the leader was %q and is %q", p.leader, leader)
	}
}

func (p phase) count(is func(health) bool) (n int) {
	for _, h := range p.servers {
		if is(h) {
			n++
		}
	}
	return n
}

// need says whether a cluster in some phase can give a call what it needs. None is met during
// a grey fault, whose timing is checked in the scenes instead.
type need func(phase) bool

// anyServerUp is enough for a stale read that raises no doubt.
func anyServerUp(p phase) bool { return p.count(health.answers) > 0 && p.count(health.grey) == 0 }

// anyLeader is a leader, and a server through which the client can reach it.
func anyLeader(p phase) bool {
	return !p.suspended && p.count(health.grey) == 0 && p.count(health.votes) > len(p.servers)/2 &&
		p.count(func(h health) bool { return h.answers() && h.votes() }) > 0
}

// freshFollowers is what a stale poll needs to be sure of hearing a change. The
// contract does not promise to notice a follower that is only slow.
func freshFollowers(p phase) bool {
	return anyLeader(p) && p.count(func(h health) bool { return h.behind }) == 0
}

// flawless is a cluster with nothing wrong.
func flawless(p phase) bool {
	return !p.suspended && p.count(func(h health) bool { return h != health{} }) == 0
}

// traps counts the servers that take time to find out: they neither work nor refuse.
func (p phase) traps() int {
	return p.count(func(h health) bool { return !h.unlisted && (h.silent() || h.isolated && !h.dead) })
}

// search is how long a client may take to get from any server to a good one.
func (w *world) search(p phase) time.Duration {
	if p.traps() == 0 {
		return 0
	}
	return keepAlive + time.Duration(p.traps())*(leaderCheck+dialStagger+2*w.roundTrip())
}

// recovery is how long after phase i began the client may still be recovering.
func (w *world) recovery(i int) time.Duration {
	if i == 0 {
		return 0
	}
	p := w.phases[i]
	if (p.cause == freeze || p.cause == isolate) && len(p.victims) == 1 && !p.sameLeader &&
		flawless(w.phases[i-1]) && !w.connectedTo(p.victims[0], p.since) {
		return w.election + newLeaderWithin
	}
	notice := max(w.search(p), w.search(w.phases[i-1]))
	if !p.sameLeader {
		notice = max(notice, w.election+leaderCheck+time.Duration(p.traps())*(leaderCheck+dialStagger))
	}
	return notice + longestPause + 3*w.roundTrip()
}

func (w *world) connectedTo(server string, t moment) bool {
	return slices.ContainsFunc(w.conns, func(c *conn) bool { return c.server == server && c.opened <= t && t <= c.closed })
}

// settledFrom returns the first moment from t on at which the cluster meets n
// and the client has had the time to recover from every fault so far.
func (w *world) settledFrom(t moment, n need) moment {
	for i, p := range w.phases {
		if p.since > t {
			break
		}
		t = max(t, p.since+w.recovery(i))
		if !n(p) {
			t = max(t, w.phaseEnd(i))
		}
	}
	return t
}

// dueBy returns when something that takes d must be done, if it can begin at t:
// the end of the first stretch of that length which is settled throughout.
func (w *world) dueBy(t moment, d time.Duration, n need) moment {
	for {
		if t = w.settledFrom(t, n); t >= never {
			return never
		}
		next := w.phaseEnd(w.phaseAt(t))
		if t+d < next {
			return t + d
		}
		t = next
	}
}

// steady reports whether the cluster met n, and was settled, from one moment to another.
func (w *world) steady(from, to moment, n need) bool { return w.dueBy(from, to-from, n) == to }

func (w *world) phaseAt(t moment) int {
	i := len(w.phases) - 1
	for i > 0 && w.phases[i].since > t {
		i--
	}
	return i
}

func (w *world) phaseEnd(i int) moment {
	if i+1 < len(w.phases) {
		return w.phases[i+1].since
	}
	return never
}

// during returns the phases that overlap a stretch of time, ends included.
func (w *world) during(from, to moment) []phase {
	return w.phases[w.phaseAt(from-1) : w.phaseAt(to)+1]
}

func (w *world) healthOf(server string, p phase) health {
	return p.servers[slices.Index(w.addrs, server)]
}

// broken reports whether anything could have failed a connection to server.
func (w *world) broken(server string, from, to moment) bool {
	return slices.ContainsFunc(w.during(from, to), func(p phase) bool {
		h := w.healthOf(server, p)
		hungUp := p.cause == disconnect || p.cause == restart || p.cause == rebuild
		return h.dead || h.silent() || hungUp && p.since >= from && slices.Contains(p.victims, server)
	})
}

// heldUp reports whether a fault could have delayed bytes that server read at t.
func (w *world) heldUp(server string, t moment) bool {
	const slowRequest = 10 * time.Millisecond // one that is on a slow link when it heals arrives no sooner for that
	silent := func(p phase) bool { return w.healthOf(server, p).silent() }
	slow := func(p phase) bool { return w.healthOf(server, p).slow }
	return slices.ContainsFunc(w.during(t-w.roundTrip(), t), silent) || slices.ContainsFunc(w.during(t-w.roundTrip()-slowRequest, t), slow)
}
