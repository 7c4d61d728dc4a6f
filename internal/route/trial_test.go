package route

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// movesInAMinute counts the trials that are allowed, if each moves the client and the new server serves for so long.
func movesInAMinute(serves time.Duration) (moves int) {
	limit := newMoveLimits(Config{})
	start := time.Now()
	for now := start; now.Sub(start) < time.Minute; {
		if limit.allow(&move{reason: ReasonNotServing}, now) {
			moves++
			limit.curedAt = now
			now = now.Add(serves)
		} else {
			now = now.Add(100 * time.Millisecond)
		}
	}
	return moves
}

func TestTrialsBackOffOnlyWhileMovesDoNotHelp(t *testing.T) {
	assert.Equal(t, 12, movesInAMinute(5*time.Second), "servers that fall sick one after another are each left at once")
	assert.LessOrEqual(t, movesInAMinute(500*time.Millisecond), 9, "servers that all fail now and then cause no storm")
}

func TestTrialsThatALostConnectionOvertakesDoNotBackOff(t *testing.T) {
	for lost, want := range map[bool]time.Duration{true: time.Second, false: LongestTrialGap} {
		synctest.Test(t, func(t *testing.T) {
			r := &Router{limits: newMoveLimits(Config{})}
			for range 5 {
				m := &move{from: new(Session), reason: ReasonNotServing}
				require.True(t, r.limits.allow(m, time.Now()))
				if !lost {
					r.current.Store(m.from)
				}
				(&Trial{search: &search{router: r, move: m}}).End(false)
				time.Sleep(15 * time.Second)
			}
			assert.Equal(t, want, r.limits.trials.Length(time.Now()))
		})
	}
}
