package liveness

import (
	"time"

	"github.com/punctual/punctual/internal/route"
)

// supervisor is the goroutine that judges a link by what its monitor records.
type supervisor struct {
	*Monitor
	timer *time.Timer
	ran   time.Duration // the sum of its sleeps, which leaves out any pause of the process (rule 16)
}

// Supervise ends a link that is in use and silent, or long out of use. It returns when the link has ended.
func (m *Monitor) Supervise() {
	s := supervisor{Monitor: m, timer: time.NewTimer(time.Hour)}
	defer s.timer.Stop()
	half := m.config.KeepAlive / 2
	for m.Err() == nil {
		m.mu.Lock()
		inUse, usedFor := m.inUse(), m.Age()-m.usedSince
		m.idle = !inUse
		m.mu.Unlock()

		var fault error
		if inUse && m.config.Check != nil {
			fault = m.config.Check(s.ran)
		}
		switch silence := min(m.silence(), usedFor); {
		case !inUse:
			s.sleep(m.config.IdleTimeout, m.used)
			m.drainIfStillUnused()
		case fault != nil:
			m.Lose(fault)
		case silence < half:
			s.sleep(half-silence, nil)
		default:
			reads := m.reads.Load()
			m.ping(true)
			if !s.awaitRead(reads, half) && !s.outlastSilence(reads) {
				m.Lose(m.silenceError())
			}
		}
	}
}

// sleep counts the time that it planned, and only if it was not woken.
func (s *supervisor) sleep(d time.Duration, wake <-chan struct{}) {
	s.timer.Reset(d)
	select {
	case <-s.timer.C:
		s.ran += d
	case <-wake:
	case <-s.Done():
	}
}

// awaitRead reports whether anything is read within d. It waits in steps, and does
// not count one in which the process was paused.
func (s *supervisor) awaitRead(before uint64, d time.Duration) bool {
	const steps, mostSteps = 6, 60
	step := (d + steps - 1) / steps
	for i, left := 0, d; i < mostSteps && left > 0 && s.reads.Load() == before && s.Err() == nil; i++ {
		start, planned := time.Now(), min(step, left)
		s.sleep(planned, nil)
		if time.Since(start)-planned < route.ShortestPause {
			left -= planned
		}
	}
	if s.reads.Load() == before && s.config.HasUnread != nil && s.config.HasUnread() {
		s.NoteRead() // a process that is short of CPU can run its timers long before its readers
	}
	return s.reads.Load() != before
}

// outlastSilence keeps a silent link that carries only reads, since its server may just be
// overloaded (rule 17). It reports whether the server spoke again in time. The router drains the
// link as soon as another one answers.
func (s *supervisor) outlastSilence(reads uint64) bool {
	if !s.markSilent() {
		return false
	}
	s.config.Wake()
	if s.reads.Load() == reads {
		s.sleep(s.config.KeepSilent, s.heard)
	}
	if !s.awaitRead(reads, timerSlop) {
		return false
	}
	s.ran = 0 // Check starts afresh
	s.markHeard()
	notify(s.revived)
	return true
}

func (m *Monitor) drainIfStillUnused() {
	m.mu.Lock()
	unused := m.idle
	discard(m.used) // notified just as the timer fired; it must not cut the next idle period short
	m.mu.Unlock()
	if unused {
		m.Drain(route.ErrIdle) // not Close: a request may be entering right now
	}
}
