package route

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/hooks"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/rpc"
)

// Session is one link, and what the client knows of its server.
type Session struct {
	Addr   string
	Link   Link
	Doubts Doubts

	router     *Router
	since      time.Time
	awaySince  time.Time // from the preferred server; other moves do not put off the return
	own        *leaderCheck
	discoverAt time.Time

	attempts   atomic.Int32  // in flight
	streams    atomic.Int32  // that are open
	tracked    atomic.Int32  // parked polls whose freshness is tracked
	used       chan struct{} // notified by each attempt
	leaderless atomic.Bool
	checked    atomic.Bool
	limitedAt  atomic.Pointer[time.Time] // when a check last met a rate limit
	polls      parkedPolls
}

func newSession(r *Router, addr string, link Link) *Session {
	now := time.Now()
	s := &Session{Addr: addr, Link: link, router: r, since: now, awaySince: now, used: make(chan struct{}, 1)}
	s.own = newLeaderCheck(s, "")
	s.polls.checks, s.polls.regions, s.polls.provenAt = map[Poll]*leaderCheck{}, map[string]*leaderCheck{}, now
	return s
}

// BeginAttempt counts an attempt in flight. While there is one, the session checks who leads.
func (s *Session) BeginAttempt() {
	s.attempts.Add(1)
	notify(s.used)
}

// EndAttempt undoes [Session.BeginAttempt].
func (s *Session) EndAttempt() { s.attempts.Add(-1) }

// BeginStream counts an open subscription. While there is one the session is not
// rebalanced, since a stream that is opened again may have a gap.
func (s *Session) BeginStream() { s.streams.Add(1) }

// EndStream undoes [Session.BeginStream].
func (s *Session) EndStream() { s.streams.Add(-1) }

// BeginTracking counts a poll that uses [Session.CheckedAt]. While there is one, a server
// that has no leader to be asked about is pinged instead.
func (s *Session) BeginTracking() { s.tracked.Add(1) }

// EndTracking undoes [Session.BeginTracking].
func (s *Session) EndTracking() { s.tracked.Add(-1) }

// Leaderless reports whether the server named no leader when it was last asked.
func (s *Session) Leaderless() bool { return s.leaderless.Load() }

// Checked reports whether the first leader check has ended, in whatever way.
func (s *Session) Checked() bool { return s.checked.Load() }

// SawLeader notes a reply that shows a leader, so that watches can park before the next check.
func (s *Session) SawLeader() {
	if s.leaderless.Load() {
		s.leaderless.Store(false)
	}
}

// discard closes a session that was never adopted. A nil one is fine.
func (s *Session) discard() {
	if s != nil {
		s.Link.Close(errNoLongerNeeded)
		s.Link.Wait()
	}
}

// run looks after a session from its adoption to its end.
func (s *Session) run() {
	r := s.router
	defer context.AfterFunc(r.ctx, func() { s.Link.Close(rpc.ErrClosed) })()
	r.workers.Go(s.checkServer)

	for r.config.PreferFirst && s.sleep(returnEvery-time.Since(s.awaySince)%returnEvery) {
		if !r.servers.isPreferred(s.Addr) {
			r.Leave(s, reasonReturn)
		}
	}
	for !r.config.PreferFirst && s.sleep(r.config.Rebalance) && s.sleep(rand.N(r.config.Rebalance)) {
		s.rebalance()
	}
	r.drop(s)
	if why, ok := errors.AsType[*Superseded](s.Link.Unusable()); ok && why != ErrIdle {
		r.config.Logger.Debug("left a server", "server", s.Addr, "reason", why.Reason)
		hooks.Run(r.config.Hooks.Move, hooks.MoveEvent{Server: s.Addr, Reason: why.Reason})
	}

	s.Link.Wait()
	s.polls.end()
	if err := s.Link.Err(); errors.Is(err, ErrLost) {
		r.config.Logger.Warn(LostWarning, "server", s.Addr, "error", text.Escape(err.Error()))
		hooks.Run(r.config.Hooks.Retire, hooks.RetireEvent{Server: s.Addr, Err: err})
	}
}

func (s *Session) rebalance() {
	switch {
	case s.streams.Load() > 0:
	case s.attempts.Load() == 0: // the next call picks, if there is one
		s.Link.Drain(&Superseded{Reason: reasonRebalance})
	default:
		s.router.Leave(s, reasonRebalance) // which may pick the same server
	}
}

// sleep reports whether the session has lasted for d.
func (s *Session) sleep(d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	for {
		select {
		case <-s.Link.Revived():
			s.router.revive(s)
		case <-timer.C:
			err := s.Link.Unusable()
			return err == nil || errors.Is(err, ErrSilent)
		case <-s.Link.Draining():
			return false
		case <-s.Link.Done():
			return false
		}
	}
}
