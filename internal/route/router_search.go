package route

import "time"

// This file is what a search changes in the router, under its lock. One that has been stopped changes nothing.

// backOffLocked counts a failure to get or keep a connection.
func (r *Router) backOffLocked() {
	r.failures++
	r.nextDial = time.Now().Add(r.config.Backoff.Pause(r.failures))
}

func (r *Router) startSearchLocked(m *move) {
	r.search = newSearch(r, m)
	r.workers.Go(r.search.run)
}

func (r *Router) stopSearchLocked() {
	if r.search != nil {
		r.search.cancel()
		r.search = nil
	}
}

func (r *Router) ifCurrent(s *search, change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.search == s {
		change()
	}
}

func (r *Router) backoffLeft(s *search) (left time.Duration) {
	r.ifCurrent(s, func() { left = time.Until(r.nextDial) })
	return left
}

// hasWaiters also stops the search, if nobody waits and it has nothing under way.
func (r *Router) hasWaiters(s *search, idle bool) (waiting bool) {
	r.ifCurrent(s, func() {
		if waiting = r.waiters > 0; !waiting && idle {
			r.stopSearchLocked()
		}
	})
	return waiting
}

func (r *Router) passFailed(s *search, idle bool) {
	r.ifCurrent(s, func() {
		if r.backOffLocked(); idle {
			close(r.allFailed)
			r.allFailed = make(chan struct{})
		}
	})
}

func (r *Router) endSearch(s *search) { r.ifCurrent(s, r.stopSearchLocked) }

// dialFailed records why there is no connection. If that is final, the waiting calls fail with it.
func (r *Router) dialFailed(s *search, addr string, why error, final bool) {
	r.ifCurrent(s, func() {
		r.dialAddr, r.dialErr = addr, why
		if final {
			r.wakeLocked(why)
		}
	})
}

// adopt gives next to the search's trial, or else makes it the session in use and returns the one that it replaces.
func (r *Router) adopt(s *search, next *Session) (old *Session, adopted bool) {
	r.ifCurrent(s, func() {
		switch adopted = r.servers.has(next.Addr); {
		case !adopted:
		case s.isTrial():
			s.move.trial.session = next
			r.workers.Go(s.move.trial.closeWithRouter)
			r.stopSearchLocked()
		default:
			r.noteMoveLocked(s.move)
			old = r.useLocked(next)
		}
	})
	return old, adopted
}

func (r *Router) useLocked(next *Session) (old *Session) {
	r.stopSearchLocked()
	r.dialAddr, r.dialErr = "", nil
	if old = r.current.Swap(next); old != nil && old.Link.Unusable() == nil { // a move
		r.forgetFailuresLocked(old)
		if !r.servers.isPreferred(old.Addr) {
			next.awaySince = old.awaySince
		}
	}
	r.workers.Go(next.run)
	r.wakeLocked(nil)
	return old
}
