package watch

import (
	"fmt"
	"time"

	"github.com/punctual/punctual/rpc"
)

// Option adjusts one loop over [Shared.Updates] or [Any].
type Option func(*options) error

type options struct {
	period, limit time.Duration
	whole         bool // a partial state of Each does not count
}

// Quiet holds a change back until there has been no other for period, so that a burst gives
// one update. If changes keep coming, it yields the latest after limit. The first state is
// not held back. Time in which the consumer is busy does not count towards limit.
func Quiet(period, limit time.Duration) Option {
	return func(o *options) error {
		if period < 0 || limit < period {
			return fmt.Errorf("watch: %w: Quiet needs 0 <= period <= limit, and got %v and %v", rpc.ErrInvalid, period, limit)
		}
		o.period, o.limit = period, limit
		return nil
	}
}

// delay is how much longer a burst is held back.
func (o options) delay(firstChange, lastChange time.Time) time.Duration {
	return min(o.period-time.Since(lastChange), o.limit-time.Since(firstChange))
}
