package transport

import (
	"sync"
	"sync/atomic"
	"time"
)

// maxPings is how many of the peer's pings are answered in a second.
const maxPings = 100

// liveness records whether a connection is in use, and what has been heard from its peer. Any byte
// received shows that the peer is alive, so a slow link that is delivering a large reply is left alone.
type liveness struct {
	conn        *Conn
	keepAlive   time.Duration
	idleTimeout time.Duration
	started     time.Time
	wake        signal // a call began on an idle connection
	heard       signal // a byte arrived on a silent one

	lastReadAt atomic.Int64 // since started
	reads      atomic.Uint64
	// silences is odd while the connection is silent. It changes under mu.
	silences   atomic.Uint32
	unanswered atomic.Bool // a call began after the last byte was received

	pingSecond    time.Duration
	pingsAnswered int // in that second

	mu        sync.Mutex
	users     int
	peak      int  // of users
	writers   int  // writes that have begun to be sent
	givenUp   bool // a write was given up, and no ping has been answered since
	usedSince time.Duration
	idle      bool // the supervisor must be woken for the next call
	lastPing  uint32
	pinged    chan struct{} // closed by the answer to lastPing; nil if that has come
	pingedAt  time.Duration // when pinged was made
	flow      flow
	trouble   chan struct{} // closed while the connection is silent, and once it drains or ends
	unusable  bool          // it drains or has ended
}

func newLiveness(c *Conn, keepAlive, idleTimeout time.Duration) *liveness {
	return &liveness{conn: c, keepAlive: keepAlive, idleTimeout: idleTimeout, started: time.Now(), wake: newSignal(), heard: newSignal(), trouble: make(chan struct{})}
}

func (l *liveness) age() time.Duration { return time.Since(l.started) }

func (l *liveness) noteRead() {
	l.lastReadAt.Store(int64(l.age()))
	l.reads.Add(1)
	l.unanswered.Store(false)
	if l.isSilent() {
		l.heard.notify()
	}
}

// noteData counts the bytes of replies that have arrived or are on their way.
func (l *liveness) noteData(n int) {
	l.mu.Lock()
	probe := l.flow.noteData(time.Duration(l.lastReadAt.Load()), n)
	l.mu.Unlock()
	if probe {
		l.ping(false)
	}
}

// busy reports whether the answer to a ping is waiting behind replies, and for how long they have been arriving.
func (l *liveness) busy() (time.Duration, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.age()
	return now - l.flow.runStart, l.pinged != nil && l.flow.running(now)
}

func (l *liveness) isSilent() bool { return l.silences.Load()%2 == 1 }

// markSilent refuses if the connection is not worth keeping, or must be reset to stop a write (rule 10).
func (l *liveness) markSilent() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn.caller == nil || l.unusable || l.users == 0 || l.writers > 0 || l.givenUp {
		return false
	}
	l.heard.clear()
	close(l.trouble)
	l.silences.Add(1)
	return true
}

func (l *liveness) markHeard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.unusable {
		l.trouble = make(chan struct{})
	}
	l.silences.Add(1)
}

func (l *liveness) markUnusable() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.unusable && !l.isSilent() {
		close(l.trouble)
	}
	l.unusable = true
}

// nextTrouble is closed when the connection takes no new requests.
func (l *liveness) nextTrouble() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trouble
}

// silence is how long ago the last byte was received.
func (l *liveness) silence() time.Duration { return l.age() - time.Duration(l.lastReadAt.Load()) }

// inUse also holds after a call was given up with nothing received. Otherwise a
// series of calls with short timeouts would never show that the connection is dead.
func (l *liveness) inUse() bool { return l.users > 0 || l.pinged != nil || l.unanswered.Load() }

// enter records the start of a call.
func (l *liveness) enter() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.inUse() {
		l.usedSince = l.age()
	}
	l.unanswered.Store(true)
	l.users++
	l.peak = max(l.peak, l.users)
	if l.idle {
		l.idle = false
		l.wake.notify()
	}
}

// beginWrite records that a write is about to be sent, unless the connection is silent.
func (l *liveness) beginWrite() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isSilent() {
		return false
	}
	l.writers++
	return true
}

// endWrite undoes beginWrite. If the peer may not have received all of the write, it is
// pinged. Should that go unanswered, the connection is reset and the write's bytes with it.
func (l *liveness) endWrite(received bool) {
	if !received {
		l.ping(true)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writers--
	l.givenUp = l.givenUp || !received && l.pinged != nil
}

// leave records the end of a call, and returns how many remain and the most there have been.
func (l *liveness) leave() (users, peak int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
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
	return l.writers > 0 || l.givenUp
}

// ping returns a channel that is closed when the peer answers a ping: the one in
// flight, unless a fresh one is asked for. Until then the connection is in use.
// The answer to a fresh one shows that the peer has received all that was sent before.
func (l *liveness) ping(fresh bool) <-chan struct{} {
	l.mu.Lock()
	if l.pinged == nil {
		l.pinged, l.pingedAt, fresh = make(chan struct{}), l.age(), true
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
	if id != l.lastPing || l.pinged == nil {
		l.mu.Unlock()
		return
	}
	close(l.pinged)
	now := l.age()
	again := l.flow.notePong(now, now-l.pingedAt)
	l.pinged, l.givenUp = nil, false
	if again { // in one step, so that the connection never looks free in between
		l.pinged, l.pingedAt = make(chan struct{}), now
	}
	l.mu.Unlock()
	if again {
		l.ping(true)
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
