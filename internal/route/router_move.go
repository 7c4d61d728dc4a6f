package route

import (
	"time"
)

// This file is how the router begins to leave a server that still works (rule 13).

// Leave looks for a better server than that of s, and reports whether a search is
// under way (rule 13). Moves are rate-limited; callers ask again.
func (r *Router) Leave(s *Session, reason string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current.Load() != s || r.search != nil && !r.search.isTrial() {
		return true
	}
	if !r.HasChoice() || !r.moves.allow(time.Now(), r.config.Backoff) {
		return false
	}
	r.stopSearchLocked()
	r.startSearchLocked(&move{from: s, reason: reason})
	return true
}

func (r *Router) noteSickLocked(s *Session) {
	if r.servers.isPreferred(s.Addr) {
		r.returns.noteSick(time.Now())
	}
}

// returnToPreferred moves from s if the preferred server names a leader.
func (r *Router) returnToPreferred(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Ready() == s && r.search == nil && !time.Now().Before(r.returns.next) {
		r.startSearchLocked(&move{from: s, reason: reasonReturn, voluntary: true})
	}
}

// pickAgain picks a server at random, which may be that of s.
func (r *Router) pickAgain(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current.Load() == s && r.search == nil {
		r.startSearchLocked(&move{from: s, reason: reasonRebalance, voluntary: true})
	}
}
