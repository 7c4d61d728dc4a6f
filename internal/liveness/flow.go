package liveness

import "time"

const (
	// flowGap is the longest gap between reads in one run of replies. Leader checks alone make no run.
	flowGap = 750 * time.Millisecond
	// runBytes is how many bytes of replies make a run.
	runBytes = 8 << 10
	// largeRead is the least that a read brings of a reply which needs many.
	largeRead = 1 << 10
	// promptMargin is what a ping may take beyond two round trips, and still not count as held up.
	promptMargin = 100 * time.Millisecond
)

// flow tells whether a link is busy (rule 15): replies keep arriving, and the answer
// to a ping waits behind them. So it asks for pings while replies arrive in bulk.
// Its times count from the link's start. The monitor's mutex guards it.
type flow struct {
	bulkBytes      int
	roundTrip      time.Duration // the shortest seen
	lastDataAt     time.Duration
	inRun          int           // bytes
	sincePing      int           // those of them that came after the last ping was sent
	largeSincePing int           // those of them that came in large reads
	freeAt         time.Duration // when the last ping that got a prompt answer was sent
	nextProbe      time.Duration // leaves a gap after that answer
}

// noteData counts bytes of replies, and reports whether a ping is due.
func (f *flow) noteData(now time.Duration, n int) (probe bool) {
	if now-f.lastDataAt > flowGap {
		f.inRun, f.sincePing, f.largeSincePing = 0, 0, 0
	}
	f.lastDataAt = now
	f.inRun += n
	if f.sincePing += n; n >= largeRead {
		f.largeSincePing += n
	}
	return f.sincePing >= f.bulkBytes && now >= f.nextProbe
}

// worthAPing is for a wait that has run out. It takes less than noteData does, if the replies are large ones.
func (f *flow) worthAPing() bool { return f.sincePing >= f.bulkBytes || f.largeSincePing >= runBytes }

func (f *flow) prompt() time.Duration { return 2*f.roundTrip + promptMargin }

// notePong reports whether the ping was held up by replies, so that the next is due at once.
func (f *flow) notePong(now, took time.Duration) (heldUp bool) {
	f.roundTrip = min(f.roundTrip, took)
	if heldUp = took > f.prompt() && f.running(now); !heldUp {
		f.freeAt, f.nextProbe = now-took, now+f.prompt()
	}
	return heldUp
}

// busy reports whether replies are arriving, and no ping that was sent since then has had a prompt answer.
// A burst can begin just after such an answer, so an earlier one proves nothing.
func (f *flow) busy(now, since time.Duration) bool { return f.running(now) && f.freeAt < since }

func (f *flow) running(now time.Duration) bool {
	return f.inRun >= runBytes && now-f.lastDataAt <= flowGap
}

// NoteData counts the bytes of replies that have arrived or are on their way.
func (m *Monitor) NoteData(n int) {
	m.mu.Lock()
	probe := m.flow.noteData(time.Duration(m.lastReadAt.Load()), n) && m.pinged == nil
	m.mu.Unlock()
	if probe {
		m.ping(false)
	}
}

// NoteRoundTrip records how long the peer took over a small question.
func (m *Monitor) NoteRoundTrip(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.flow.roundTrip = min(m.flow.roundTrip, d)
	m.roundTrip.Store(int64(m.flow.roundTrip))
}

// RoundTrip is the shortest time that the peer has taken over a small question.
func (m *Monitor) RoundTrip() time.Duration { return time.Duration(m.roundTrip.Load()) }

// Busy reports whether the answer to a ping is waiting behind replies (rule 15).
func (m *Monitor) Busy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.Age()
	return m.pinged != nil && m.flow.busy(now, now-m.flow.prompt())
}

// holdUp is how much longer to wait for a reply that fell due at the given age: 0, unless it may be behind others.
func (m *Monitor) holdUp(due time.Duration) time.Duration {
	m.mu.Lock()
	now := m.Age()
	busy := m.flow.busy(now, due) && (m.pinged != nil || m.flow.worthAPing())
	m.mu.Unlock()
	if !busy {
		return 0
	}
	m.ping(false)
	return min(max((now-due)/2, shortestExtension), longestExtension)
}
