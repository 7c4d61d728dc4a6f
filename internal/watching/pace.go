package watching

import (
	"cmp"
	"time"
)

const (
	defaultMinInterval = 100 * time.Millisecond
	burst              = 3
)

// Pace keeps a watch from spinning. Only updates count against MinInterval, so that
// a long one never leaves a quiet watch without a parked poll.
type Pace struct{ updates, answers bucket }

// NewPace takes 0 for the default.
func NewPace(minInterval time.Duration) Pace {
	const longest = 10 * 365 * 24 * time.Hour // leaves room for the burst
	minInterval = min(cmp.Or(minInterval, defaultMinInterval), longest)
	return Pace{bucket{interval: minInterval}, bucket{interval: min(minInterval, defaultMinInterval)}}
}

// Next counts an answer, and returns when the next poll may start.
func (p *Pace) Next(now time.Time, isUpdate bool) time.Time {
	resume := p.answers.take(now)
	if isUpdate {
		if later := p.updates.take(now); later.After(resume) {
			return later
		}
	}
	return resume
}

// bucket holds burst tokens, and gains one every interval.
type bucket struct {
	interval time.Duration
	fullAt   time.Time
}

// take spends a token, and returns when there will be another.
func (b *bucket) take(now time.Time) time.Time {
	if b.fullAt.Before(now) {
		b.fullAt = now
	}
	b.fullAt = b.fullAt.Add(b.interval)
	return b.fullAt.Add(-(burst - 1) * b.interval)
}
