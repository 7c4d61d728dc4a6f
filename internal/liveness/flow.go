package liveness

import "time"

const (
	// flowGap is the longest gap between reads in one run of replies. Leader checks alone make no run.
	flowGap = 750 * time.Millisecond
	// promptMargin is what a ping may take beyond two round trips, and still not count as held up.
	promptMargin = 100 * time.Millisecond
)

// flow tells whether a link is busy (rule 15): replies keep arriving, and the answer
// to a ping waits behind them. So it asks for pings while replies arrive in bulk.
// Its times count from the link's start. The monitor's mutex guards it.
type flow struct {
	bulkBytes  int
	roundTrip  time.Duration // the shortest seen
	runStart   time.Duration
	lastDataAt time.Duration
	runBytes   int
	sincePing  int           // those of runBytes that came after the last ping was sent
	freeAt     time.Duration // when the last ping that got a prompt answer was sent
	nextProbe  time.Duration // leaves a gap after that answer, in which the link counts as free
}

// noteData counts bytes of replies, and reports whether a ping is due.
func (f *flow) noteData(now time.Duration, n int) (probe bool) {
	if now-f.lastDataAt > flowGap {
		f.runStart, f.runBytes, f.sincePing = now, 0, 0
	}
	f.lastDataAt = now
	f.runBytes += n
	f.sincePing += n
	return f.sincePing >= f.bulkBytes && now >= f.nextProbe
}

// notePong reports whether the ping was held up by replies, so that the next is due at once.
func (f *flow) notePong(now, took time.Duration) (heldUp bool) {
	f.roundTrip = min(f.roundTrip, took)
	prompt := 2*f.roundTrip + promptMargin
	if heldUp = took > prompt && f.running(now); !heldUp {
		f.freeAt, f.nextProbe, f.runStart = now-took, now+prompt, now
	}
	return heldUp
}

// busy reports whether a ping, if one is in flight, is waiting behind replies.
func (f *flow) busy(now time.Duration) bool { return f.running(now) && now >= f.nextProbe }

// mayHaveFilled reports whether replies have come in bulk, and no ping sent since due has had a prompt answer.
func (f *flow) mayHaveFilled(now, due time.Duration, pinging bool) bool {
	return f.running(now) && f.freeAt < due && (pinging || f.sincePing >= f.bulkBytes)
}

func (f *flow) running(now time.Duration) bool {
	return f.runBytes >= f.bulkBytes && now-f.lastDataAt <= flowGap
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

// Busy reports whether the answer to a ping is waiting behind replies (rule 15).
func (m *Monitor) Busy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pinged != nil && m.flow.busy(m.Age())
}

// holdUp is how much longer to wait for a reply that fell due at the given age: 0, unless it may be
// behind others. A burst can begin just after a prompt answer, so only a later ping rules that out.
func (m *Monitor) holdUp(due time.Duration) time.Duration {
	m.mu.Lock()
	now, pinging := m.Age(), m.pinged != nil
	busyFor, busy, unsure := now-m.flow.runStart, pinging && m.flow.busy(now), m.flow.mayHaveFilled(now, due, pinging)
	m.mu.Unlock()
	switch {
	case busy:
		return min(max(busyFor/2, shortestExtension), longestExtension)
	case unsure:
		m.ping(false)
		return shortestExtension
	}
	return 0
}
