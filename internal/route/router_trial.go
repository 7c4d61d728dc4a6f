package route

import "time"

// This file is what a trial changes in the router, under its lock.

// BeginTrial dials another server than that of s. It returns nil if there is none, or if a trial must wait.
func (r *Router) BeginTrial(s *Session) *Trial {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.allowTrialLocked(s) {
		return nil
	}
	r.trial = &Trial{Patience: r.trials.patience(), From: s, router: r}
	r.startSearchLocked(&move{from: s, trial: r.trial})
	r.trial.search = r.search
	return r.trial
}

// leaveUnchecked is a trial of the leader check itself: a move asks the new server who leads.
func (r *Router) leaveUnchecked(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.allowTrialLocked(s) {
		r.startSearchLocked(&move{from: s, reason: reasonNoCheck})
	}
}

func (r *Router) allowTrialLocked(s *Session) bool {
	return r.Ready() == s && r.search == nil && r.trial == nil && r.HasChoice() && r.trials.allow(time.Now())
}

// trialSession stops the trial's search, and returns what that has found.
func (r *Router) trialSession(t *Trial) *Session {
	r.endSearch(t.search)
	return t.session
}

// endTrial returns the session that is not used from now on, if there is one.
func (r *Router) endTrial(t *Trial, move bool) *Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trial = nil
	if t.session == nil {
		return nil
	}
	if !move || r.current.Load() != t.From || !r.servers.has(t.session.Addr) {
		r.servers.markFailed(t.session.Addr) // so that the next trial picks another
		return t.session
	}
	r.servers.markFailed(t.From.Addr)
	r.trials.curedAt = time.Now()
	r.noteSickLocked(t.From)
	return r.useLocked(t.session)
}
