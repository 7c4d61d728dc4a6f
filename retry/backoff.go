package retry

import (
	"cmp"
	"math/rand/v2"
	"time"
)

const (
	defaultMin = 100 * time.Millisecond
	defaultMax = time.Second
)

// Backoff gives pauses that double from Min to Max. The zero value is ready to use.
type Backoff struct {
	// Min is the longest first pause. The default is 100 ms.
	Min time.Duration
	// Max is the longest pause of all. The default is 1 s.
	Max time.Duration
}

// Pause is how long to wait after a number of failures in a row. After the first
// it is 0, so that a failover is immediate. Later pauses are random, between half and all of a
// limit that doubles. That spreads clients out, and no pause is near zero.
func (b Backoff) Pause(failures int) time.Duration {
	if failures <= 1 {
		return 0
	}
	step := cmp.Or(clamp(b.Min), defaultMin)
	limit := cmp.Or(clamp(b.Max), max(defaultMax, step))
	for ; failures > 2 && step < limit; failures-- {
		step *= 2
	}
	step = min(step, limit)
	return step - rand.N(step/2+1)
}
