package route

import (
	"context"
	"time"

	"github.com/punctual/punctual/rpc"
)

// Trial is a connection to another server, on which one call is tried (rule 14). The client
// moves there only if that server serves the call. A call that has got its session must end it.
type Trial struct {
	// Patience is how long the other server should get to answer. It grows as trials follow
	// each other, so that a request that is slow everywhere can be served at last.
	Patience time.Duration

	doubt   RequestKind
	search  *search
	session *Session    // set before the search's context ends, if a server was found
	dialBy  time.Time   // when the search is given up
	expiry  *time.Timer // set while no call has the trial; guarded by the router
}

// BeginTrial dials another server, if that of s is in doubt over such requests. It returns
// nil if it is not, if there is no other, or if a trial must wait. It takes over a trial that a call has left.
func (r *Router) BeginTrial(s *Session, doubt RequestKind) *Trial {
	if !s.Doubts.Has(doubt) || s.Leaderless() { // an election explains any failure
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.trial; t != nil && t.expiry != nil && t.search.move.from == s && t.expiry.Stop() {
		t.doubt, t.expiry = doubt, nil
		return t
	}
	t := &Trial{doubt: doubt}
	if !r.seekLocked(&move{from: s, reason: ReasonNotServing, trial: t}) {
		return nil
	}
	s.BeginAttempt() // its leader checks go on, since a new leader ends the trial
	r.trial, t.search, t.Patience = t, r.search, min(2*r.limits.trials.Length(time.Now()), LongestTrialGap)
	t.dialBy = time.Now().Add(t.Patience / 2)
	return t
}

// Await returns the other server's session. If it returns none, the trial is no longer the call's: either it
// has failed, or the call could not wait for the dial. That then goes on, since the next trial would have to wait.
func (t *Trial) Await(ctx context.Context, until time.Time) (other *Session, failed bool) {
	timer := time.NewTimer(min(time.Until(until), time.Until(t.dialBy)))
	defer timer.Stop()
	select {
	case <-t.search.ctx.Done():
	case <-timer.C:
	case <-ctx.Done():
	}
	r := t.search.router
	if left := time.Until(t.dialBy); left > 0 && t.search.ctx.Err() == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		t.expiry = time.AfterFunc(left, func() { t.End(false) })
		return nil, false
	}
	if r.endSearch(t.search); t.session == nil {
		t.End(false)
	}
	return t.session, t.session == nil
}

// End moves the client to the other server if that served the call, and the doubt still
// stands: a new leader, or a success, may have cleared it.
func (t *Trial) End(served bool) {
	if unused := t.settle(served); unused != nil {
		unused.Link.Drain(&Superseded{Reason: ReasonNotServing})
	}
}

// settle returns the session that is not used from now on, if there is one.
func (t *Trial) settle(served bool) *Session {
	r, m := t.search.router, t.search.move
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trial = nil; r.search == t.search {
		r.stopSearchLocked()
	}
	m.from.EndAttempt()
	if r.current.Load() != m.from { // the connection was lost meanwhile, which is no sign of a cluster that is sick all over
		r.limits.curedAt = time.Now()
	}
	if t.session == nil || t.expiry != nil { // no server was tried
		return t.session
	}
	if !served || !m.from.Doubts.Has(t.doubt) || r.current.Load() != m.from || !r.servers.has(t.session.Addr) {
		r.servers.markFailed(t.session.Addr) // so that the next trial picks another
		return t.session
	}
	r.limits.curedAt = time.Now()
	r.noteMoveLocked(m)
	return r.useLocked(t.session)
}

// closeWithRouter looks after the trial's link, which may never be adopted.
func (t *Trial) closeWithRouter() {
	link := t.session.Link
	defer context.AfterFunc(t.search.router.ctx, func() { link.Close(rpc.ErrClosed) })()
	link.Wait()
}
