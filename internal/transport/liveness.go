package transport

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// maxPings is how many of the peer's pings are answered in a second.
const maxPings = 100

// liveness ends a connection that is in use and receives nothing, or that has been
// idle for long. Any byte received shows that the peer is alive, so a slow link that
// is delivering a large reply is left alone. It pings only when nothing is arriving.
type liveness struct {
	conn        *Conn
	keepAlive   time.Duration
	idleTimeout time.Duration
	started     time.Time
	wake        signal

	lastReadAt atomic.Int64 // since started
	reads      atomic.Uint64
	unanswered atomic.Bool // a call began after the last byte was received

	pingSecond    time.Duration
	pingsAnswered int // in that second

	mu        sync.Mutex
	users     int
	peak      int // of users
	writers   int
	busySince time.Duration
	idle      bool // the supervisor must be woken for the next call
	lastPing  uint32
	pinged    chan struct{} // closed by the answer to lastPing; nil if that has come
}

func newLiveness(c *Conn, keepAlive, idleTimeout time.Duration) *liveness {
	return &liveness{conn: c, keepAlive: keepAlive, idleTimeout: idleTimeout, started: time.Now(), wake: newSignal()}
}

func (l *liveness) age() time.Duration { return time.Since(l.started) }

func (l *liveness) noteRead() {
	l.lastReadAt.Store(int64(l.age()))
	l.reads.Add(1)
	l.unanswered.Store(false)
}

// silence is how long ago the last byte was received.
func (l *liveness) silence() time.Duration { return l.age() - time.Duration(l.lastReadAt.Load()) }

// inUse also holds after a call was given up with nothing received. Otherwise a
// series of calls with short timeouts would never show that the connection is dead.
func (l *liveness) inUse() bool { return l.users > 0 || l.pinged != nil || l.unanswered.Load() }

// enter records the start of a call.
func (l *liveness) enter(write bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.inUse() {
		l.busySince = l.age()
	}
	l.unanswered.Store(true)
	l.users++
	l.peak = max(l.peak, l.users)
	if write {
		l.writers++
	}
	if l.idle {
		l.idle = false
		l.wake.notify()
	}
}

// leave records the end of a call, and returns how many remain and the most there have been.
func (l *liveness) leave(write bool) (users, peak int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
	if write {
		l.writers--
	}
	return l.users, l.peak
}

func (l *liveness) unused() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.users == 0
}

// mayHoldWrite reports whether part of a write may not have reached the peer.
func (l *liveness) mayHoldWrite() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writers > 0 || l.pinged != nil
}

// ping returns a channel that is closed when the peer answers a ping: the one in
// flight, unless a fresh one is asked for. Until then the connection is in use.
// The answer to a fresh one shows that the peer has received all that was sent before.
func (l *liveness) ping(fresh bool) <-chan struct{} {
	l.mu.Lock()
	if l.pinged == nil {
		l.pinged, fresh = make(chan struct{}), true
	}
	if fresh {
		l.lastPing++
	}
	id, answered := l.lastPing, l.pinged
	l.mu.Unlock()
	if fresh {
		l.conn.out.send(frame{kind: kindPing, flags: flagSYN, length: id}, nil)
	}
	return answered
}

func (l *liveness) pong(id uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if id == l.lastPing && l.pinged != nil {
		close(l.pinged)
		l.pinged = nil
	}
}

// answer echoes the peer's ping, up to maxPings a second. Only the inbox calls it.
func (l *liveness) answer(id uint32) {
	if second := l.age().Truncate(time.Second); second != l.pingSecond {
		l.pingSecond, l.pingsAnswered = second, 0
	}
	if l.pingsAnswered < maxPings {
		l.pingsAnswered++
		l.conn.out.send(frame{kind: kindPing, flags: flagACK, length: id}, nil)
	}
}

// supervise returns when the connection has ended.
func (l *liveness) supervise() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	sleep := func(d time.Duration, wake signal) {
		timer.Reset(d)
		select {
		case <-timer.C:
		case <-wake:
		case <-l.conn.Done():
		}
	}

	half := l.keepAlive / 2
	var opens openProgress
	for l.conn.Err() == nil {
		l.mu.Lock()
		inUse, busyFor := l.inUse(), l.age()-l.busySince
		l.idle = !inUse
		l.mu.Unlock()

		switch silence := min(l.silence(), busyFor); {
		case !inUse:
			sleep(l.idleTimeout, l.wake)
			l.closeIfStillUnused()
		case opens.stuckFor(l.conn.caller, l.age()) >= l.keepAlive:
			l.conn.lose(fmt.Errorf("the server has accepted no stream for %v", l.keepAlive))
		case silence < half:
			sleep(half-silence, nil)
		default:
			// Always wait a full half for the answer, so that a pause of our own process does not end the connection.
			reads := l.reads.Load()
			l.ping(true)
			sleep(half, nil)
			if l.reads.Load() == reads {
				l.conn.lose(fmt.Errorf("the peer was silent for %v", l.keepAlive))
			}
		}
	}
}

func (l *liveness) closeIfStillUnused() {
	l.mu.Lock()
	unused := l.idle
	select {
	case <-l.wake: // notified just as the timer fired; it must not cut the next idle period short
	default:
	}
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

func (p *openProgress) stuckFor(c *caller, now time.Duration) time.Duration {
	if c == nil || len(c.opens) < cap(c.opens) {
		p.stuck = false
		return 0
	}
	if acknowledged := c.acknowledged.Load(); !p.stuck || acknowledged != p.acknowledged {
		*p = openProgress{stuck: true, since: now, acknowledged: acknowledged}
	}
	return now - p.since
}
