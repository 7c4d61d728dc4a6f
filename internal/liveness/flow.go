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
	probedAt   int           // runBytes at the last ping
	nextProbe  time.Duration // leaves a gap after a prompt answer, in which waits can end
}

// noteData counts bytes of replies, and reports whether a ping is due.
func (f *flow) noteData(now time.Duration, n int) (probe bool) {
	if now-f.lastDataAt > flowGap {
		f.runStart, f.runBytes, f.probedAt = now, 0, 0
	}
	f.lastDataAt = now
	f.runBytes += n
	if probe = f.runBytes-f.probedAt >= f.bulkBytes && now >= f.nextProbe; probe {
		f.probedAt = f.runBytes
	}
	return probe
}

// notePong reports whether the ping was held up by replies, so that the next is due at once.
func (f *flow) notePong(now, took time.Duration) (heldUp bool) {
	f.roundTrip = min(f.roundTrip, took)
	prompt := 2*f.roundTrip + promptMargin
	if heldUp = took > prompt && f.running(now); !heldUp {
		f.nextProbe, f.runStart = now+prompt, now
	}
	return heldUp
}

func (f *flow) running(now time.Duration) bool {
	return f.runBytes >= f.bulkBytes && now-f.lastDataAt <= flowGap
}
