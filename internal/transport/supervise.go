package transport

import (
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// supervisor is the goroutine that judges a connection by what its liveness records.
type supervisor struct {
	*liveness
	timer *time.Timer
	ran   time.Duration // the sum of its sleeps, which leaves out any pause of the process (rule 16)
	opens openProgress
}

// supervise returns when the connection has ended.
func (l *liveness) supervise() {
	s := supervisor{liveness: l, timer: time.NewTimer(time.Hour)}
	defer s.timer.Stop()
	half := l.keepAlive / 2
	for l.conn.Err() == nil {
		l.mu.Lock()
		inUse, usedFor := l.inUse(), l.age()-l.usedSince
		l.idle = !inUse
		l.mu.Unlock()

		_, busy := l.busy()
		switch silence := min(l.silence(), usedFor); {
		case !inUse:
			s.sleep(l.idleTimeout, l.wake)
			l.closeIfStillUnused()
		case s.opens.stuckFor(l.conn.caller, s.ran, busy) >= l.keepAlive:
			l.conn.lose(fmt.Errorf("the server has accepted no stream for %v", l.keepAlive))
		case silence < half:
			s.sleep(half-silence, nil)
		default:
			reads := l.reads.Load()
			l.ping(true)
			if !s.awaitRead(reads, half) && !s.outlastSilence(reads) {
				l.conn.lose(l.silenceError())
			}
		}
	}
}

func (s *supervisor) sleep(d time.Duration, wake signal) {
	s.ran += d
	s.timer.Reset(d)
	select {
	case <-s.timer.C:
	case <-wake:
	case <-s.conn.Done():
	}
}

// awaitRead reports whether anything is read within d. It waits in steps, and does
// not count one in which the process was paused.
func (s *supervisor) awaitRead(before uint64, d time.Duration) bool {
	const steps, mostSteps = 6, 60
	step := (d + steps - 1) / steps
	for i, left := 0, d; i < mostSteps && left > 0 && s.reads.Load() == before && s.conn.Err() == nil; i++ {
		start, planned := time.Now(), min(step, left)
		s.sleep(planned, nil)
		if time.Since(start)-planned < route.ShortestPause {
			left -= planned
		}
	}
	return s.reads.Load() != before
}

// outlastSilence keeps a silent connection that carries only reads, since its server may just be
// overloaded (rule 17). It reports whether the server spoke again in time. The router drains the
// connection as soon as another one answers.
func (s *supervisor) outlastSilence(reads uint64) bool {
	if !s.markSilent() {
		return false
	}
	s.conn.wakeStreams()
	if s.reads.Load() == reads {
		s.sleep(s.conn.caller.keepSilent, s.heard)
	}
	if !s.awaitRead(reads, timerSlop) {
		return false
	}
	s.markHeard()
	s.opens = openProgress{}
	s.conn.caller.revived.notify()
	return true
}

func (l *liveness) silenceError() error { return fmt.Errorf("the peer was silent for %v", l.keepAlive) }

func (l *liveness) closeIfStillUnused() {
	l.mu.Lock()
	unused := l.idle
	l.wake.clear() // notified just as the timer fired; it must not cut the next idle period short
	l.mu.Unlock()
	if unused {
		l.conn.Drain(route.ErrIdle) // not Close: a call may be entering right now
	}
}

// openProgress notices a session that answers pings but acknowledges no opens.
type openProgress struct {
	stuck        bool
	since        time.Duration
	acknowledged uint64
}

// stuckFor is 0 on a busy connection, where acknowledgements wait behind replies (rule 15).
func (p *openProgress) stuckFor(c *caller, now time.Duration, busy bool) time.Duration {
	if c == nil || busy || len(c.opens) < cap(c.opens) {
		p.stuck = false
		return 0
	}
	if acknowledged := c.acknowledged.Load(); !p.stuck || acknowledged != p.acknowledged {
		*p = openProgress{stuck: true, since: now, acknowledged: acknowledged}
	}
	return now - p.since
}
