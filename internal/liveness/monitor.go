package liveness

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// Config joins a [Monitor] to its link. None of the functions may block.
type Config struct {
	// KeepAlive is the silence that ends a link in use. IdleTimeout drains one that is not.
	KeepAlive, IdleTimeout time.Duration
	// KeepSilent is how much longer a silent link is kept, if it carries only reads.
	KeepSilent time.Duration
	// BulkBytes is how many bytes of replies are worth a ping, to see whether the link is busy.
	BulkBytes int

	// Ping sends a ping. Its answer goes to [Monitor.Pong].
	Ping func(id uint32)
	// Wake has every waiting request look at [Request.Interruption] again.
	Wake func()
	// Shut closes the link's sockets. With reset, bytes that are not yet sent must be discarded (rule 10).
	Shut func(reset bool)
	// HasUnread, if set, reports whether bytes have arrived that the link has yet to read.
	HasUnread func() bool
	// Check, if set, is called now and then while the link is in use, with the time for which
	// the process has run. An error ends the link.
	Check func(ran time.Duration) error
}

// Monitor is the state of one link. It has those methods of [route.Link] that need no I/O.
// Any byte received shows that the peer is alive, so a slow link that is delivering a large reply is left alone.
type Monitor struct {
	config  Config
	started time.Time
	ctx     context.Context // ends with the link
	cancel  context.CancelCauseFunc
	endOnce sync.Once
	ended   atomic.Pointer[error]

	used    chan struct{} // a request began on an idle link
	heard   chan struct{} // a byte arrived on a silent one
	revived chan struct{}

	lastReadAt atomic.Int64 // since started
	reads      atomic.Uint64
	roundTrip  atomic.Int64  // that of flow, for each poll to read without the lock
	unanswered atomic.Bool   // a request began after the last byte was received
	silences   atomic.Uint32 // odd while the link is silent; it changes under mu

	recalls  atomic.Pointer[recalls] // stored under mu
	drained  atomic.Pointer[error]   // stored under mu
	draining chan struct{}

	mu        sync.Mutex
	users     int
	peak      int  // of users
	writers   int  // writes that have begun to be sent
	givenUp   bool // a write was given up, and no ping has been answered since
	usedSince time.Duration
	idle      bool // the supervisor must be woken for the next request
	lastPing  uint32
	pinged    chan struct{} // closed by the answer to lastPing; nil if that has come
	pingedAt  time.Duration // when pinged was made
	flow      flow
	trouble   chan struct{} // closed while the link is silent, and once it drains or ends
	unusable  bool          // it drains or has ended
}

// New returns a monitor, on which [Monitor.Supervise] must be run.
func New(config Config) *Monitor {
	m := &Monitor{
		config: config, started: time.Now(), flow: flow{bulkBytes: config.BulkBytes, roundTrip: config.KeepAlive},
		used: make(chan struct{}, 1), heard: make(chan struct{}, 1), revived: make(chan struct{}, 1),
		draining: make(chan struct{}), trouble: make(chan struct{}),
	}
	m.ctx, m.cancel = context.WithCancelCause(context.Background())
	m.recalls.Store(&recalls{})
	return m
}

// Age is the time since the link was made.
func (m *Monitor) Age() time.Duration { return time.Since(m.started) }

// KeepAlive is the setting of that name.
func (m *Monitor) KeepAlive() time.Duration { return m.config.KeepAlive }

// NoteRead records that bytes have arrived.
func (m *Monitor) NoteRead() {
	m.lastReadAt.Store(int64(m.Age()))
	m.reads.Add(1)
	m.unanswered.Store(false)
	if m.isSilent() {
		notify(m.heard)
	}
}

// silence is how long ago the last byte was received.
func (m *Monitor) silence() time.Duration { return m.Age() - time.Duration(m.lastReadAt.Load()) }

// inUse also holds after a request was given up with nothing received. Otherwise a
// series of calls with short timeouts would never show that the link is dead.
func (m *Monitor) inUse() bool { return m.users > 0 || m.pinged != nil || m.unanswered.Load() }

// Enter records the start of a use. A server calls it once, so that its link is never idle.
func (m *Monitor) Enter() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.inUse() {
		m.usedSince = m.Age()
	}
	m.unanswered.Store(true)
	m.users++
	m.peak = max(m.peak, m.users)
	if m.idle {
		m.idle = false
		notify(m.used)
	}
}

// leave closes a draining link after its last use, and returns the most uses that there have been at once.
func (m *Monitor) leave() (peak int) {
	m.mu.Lock()
	m.users--
	unused, peak := m.users == 0, m.peak
	m.mu.Unlock()
	if why := m.drained.Load(); why != nil && unused {
		m.Close(*why)
	}
	return peak
}

// beginWrite records that a write is about to be sent, unless the link is silent.
func (m *Monitor) beginWrite() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isSilent() {
		return route.ErrSilent
	}
	m.writers++
	return nil
}

// endWrite undoes beginWrite. If the peer may not have received all of the write, it is
// pinged. Should that go unanswered, the link is reset and the write's bytes with it.
func (m *Monitor) endWrite(received bool) {
	if !received {
		m.ping(true)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writers--
	m.givenUp = m.givenUp || !received && m.pinged != nil
}

// notify signals on a channel with room for one, without waiting.
func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// discard drops a notification that nobody has taken.
func discard(signal chan struct{}) {
	select {
	case <-signal:
	default:
	}
}
