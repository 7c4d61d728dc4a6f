package route

import (
	"slices"
	"time"
)

// Why the client leaves a server that still works.
const (
	ReasonNoLeader   = "the server knows no leader"
	ReasonBehind     = "the server is behind the leader"
	ReasonNotServing = "the server does not serve calls that another does"
	reasonNoCheck    = "the server does not say who leads, and another does"
	reasonRebalance  = "spreading the load"
	reasonReturn     = "the preferred server is well again"
	reasonRemoved    = "the server was removed from the list"
)

const (
	// returnEvery is how often a client that has left its preferred server looks whether that is well again.
	returnEvery = 5 * time.Second
	// LongestTrialGap is the time between trials in a cluster that is sick all over.
	LongestTrialGap = 10 * time.Second
	// curedAfter is how long the server that a trial chose must stay free of doubt. That shows
	// that the cluster is not sick all over, so the next trial need not wait.
	curedAfter = 3 * time.Second
)

// move is a request to leave a server that still works (rule 13). The new connection is made
// first, and only to a server that knows a leader: during an election, moving
// would send every poll again for nothing.
type move struct {
	from   *Session
	reason string
	trial  *Trial // if set, it gets the new connection, and decides
}

// voluntary reports whether nothing is wrong with the server, so that it may be picked again.
func (m *move) voluntary() bool { return m.reason == reasonRebalance || m.reason == reasonReturn }

// certain reports whether the server is known to be at fault, and not only in doubt.
func (m *move) certain() bool { return m.reason == ReasonNoLeader || m.reason == ReasonBehind }

// candidates are the targets that are better than staying.
func (m *move) candidates(inDialOrder []target) []target {
	at := slices.IndexFunc(inDialOrder, func(t target) bool { return t.addr == m.from.Addr })
	switch {
	case m.reason == reasonReturn:
		return slices.DeleteFunc(inDialOrder, func(t target) bool { return !t.preferred })
	case at < 0:
		return inDialOrder
	case m.voluntary():
		return inDialOrder[:at]
	default:
		return slices.Delete(inDialOrder, at, at+1)
	}
}

// moveLimits spaces out each kind of move.
type moveLimits struct {
	certain, trials Gap
	// returns keeps the client off a preferred server that it left for failing calls. Such a
	// server names the leader like any other, so only going back can show whether it has recovered.
	returns Gap
	curedAt time.Time // when the client moved during a trial, if no other has been wanted since
}

func newMoveLimits(config Config) moveLimits {
	const manyFailures = 64
	return moveLimits{
		certain: Gap{First: config.Backoff.Pause(2) / 4, Longest: config.Backoff.Pause(manyFailures), ForgetAfter: 5 * time.Second},
		trials:  Gap{First: time.Second, Longest: LongestTrialGap, ForgetAfter: AvoidFor},
		returns: Gap{First: AvoidFor, Longest: 5 * time.Minute, ForgetAfter: 5 * time.Minute},
	}
}

// allow counts a move, unless it comes too soon.
func (l *moveLimits) allow(m *move, now time.Time) bool {
	switch {
	case m.voluntary():
		return l.returns.Over(now)
	case m.certain():
		return l.certain.Allow(now)
	case !l.curedAt.IsZero() && now.Sub(l.curedAt) >= curedAfter:
		l.trials.forget()
	}
	l.curedAt = time.Time{}
	return l.trials.Allow(now)
}

// Leave looks for a better server than that of s, and reports whether the client has
// moved or is searching. Moves are spaced out; callers ask again.
func (r *Router) Leave(s *Session, reason string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seekLocked(&move{from: s, reason: reason}) || r.Ready() != s || r.searchingLocked()
}

// searchingLocked reports whether a search is under way that must end before another may begin.
func (r *Router) searchingLocked() bool {
	s := r.search
	return s != nil && !s.isTrial() && (s.move == nil || !s.move.voluntary())
}

// seekLocked is the one way to ask for another server. Any fault cuts a voluntary move short, and a certain one a trial.
func (r *Router) seekLocked(m *move) bool {
	searching := r.searchingLocked() || r.search != nil && m.voluntary()
	if r.Ready() != m.from || searching || r.trial != nil && !m.certain() || !r.HasChoice() || !r.limits.allow(m, time.Now()) {
		return false
	}
	r.stopSearchLocked()
	r.startSearchLocked(m)
	return true
}

// noteMoveLocked keeps the client from going straight back to a server that it leaves for a fault.
func (r *Router) noteMoveLocked(m *move) {
	if m == nil || m.voluntary() {
		return
	}
	r.servers.markFailed(m.from.Addr)
	if (m.reason == ReasonBehind || m.reason == ReasonNotServing) && r.servers.isPreferred(m.from.Addr) {
		r.limits.returns.Begin(time.Now())
	}
}
