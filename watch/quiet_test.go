package watch_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/watch"
)

func inQuiet(t *testing.T, test func(t *testing.T, s script[int], got func(time.Duration) []string)) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript[int](t)
		got := record(lines(s.Updates(t.Context(), watch.Quiet(time.Second, 5*time.Second))))
		s.set(0)
		require.Equal(t, []string{"0"}, got(0), "the first state is not held back")
		test(t, s, got)
	})
}

func TestABurstGivesOneUpdateAndKeepsItsReset(t *testing.T) {
	inQuiet(t, func(t *testing.T, s script[int], got func(time.Duration) []string) {
		s.reset(1)
		time.Sleep(900 * time.Millisecond)
		s.set(2)
		time.Sleep(500 * time.Millisecond)
		s.set(2) // not a change

		assert.Empty(t, got(500*time.Millisecond-1))
		assert.Equal(t, []string{"RESET 2"}, got(1))
		assert.Empty(t, got(time.Hour))
	})
}

func TestChangesThatNeverStopAreYieldedAtTheLimit(t *testing.T) {
	inQuiet(t, func(t *testing.T, s script[int], got func(time.Duration) []string) {
		for i := 1; i <= 18; i++ {
			s.set(i)
			if i%9 == 0 { // 4.8 s into a burst
				assert.Empty(t, got(200*time.Millisecond-1))
				assert.Len(t, got(1), 1)
			} else {
				assert.Empty(t, got(600*time.Millisecond))
			}
		}
	})
}

func TestErrorsAndTheEndDuringAQuietPeriod(t *testing.T) {
	inQuiet(t, func(t *testing.T, s script[int], got func(time.Duration) []string) {
		s.set(1)
		s.fail(errDown)
		assert.Equal(t, []string{"1", "ERROR"}, got(time.Second))
		s.fail(errDown)
		s.set(1)
		assert.Equal(t, []string{"ERROR", "1"}, got(0), "with no change, nothing is held back")

		s.set(2)
		s.end()
		assert.Equal(t, []string{"2", "ENDED", "OVER"}, got(0))
	})
}

func TestABurstAcrossWatchesGivesOneUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name, count := newScript[string](t), newScript[int](t)
		name.set("a")
		count.set(1)
		got := record(both(t, name, count, watch.Quiet(time.Second, time.Minute)))

		name.set("b")
		time.Sleep(900 * time.Millisecond)
		count.set(2)

		assert.Equal(t, []string{"a1"}, got(time.Second-1))
		assert.Equal(t, []string{"b2"}, got(1))
	})
}
