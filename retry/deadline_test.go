package retry_test

import (
	"flag"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/punctual/punctual/retry"
)

// The properties are seeded; -rapid.seed and -rapid.checks override that.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
}

var start = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func duration(t *rapid.T, name string, least, most time.Duration) time.Duration {
	return time.Duration(rapid.Int64Range(int64(least), int64(most)).Draw(t, name))
}

func TestAnAttemptAsksForWhatRemainsAndIsAnsweredWithinSlack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wait, slack := duration(t, "wait", 0, 24*time.Hour), duration(t, "slack", 0, time.Hour)
		d := retry.NewDeadline(start, wait, slack, 5*time.Second)
		elapsed := duration(t, "elapsed", 0, wait+time.Minute)
		now, remains := start.Add(elapsed), max(wait-elapsed, 0)

		asked := d.Wait(now)

		require.LessOrEqual(t, asked, remains)
		require.Equal(t, remains == 0, asked == 0, "a wait of 0 would not block")
		require.Equal(t, remains == 0, d.Reached(now))
		require.LessOrEqual(t, asked+asked/16, remains+slack)
		if more := asked + 2; more <= remains {
			require.Greater(t, more+more/16, remains+slack, "it asks for as much as it can")
		}
	})
}

func TestAPollEndsAtItsDeadlineWhateverTheServersDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wait, slack := duration(t, "wait", 1, time.Hour), duration(t, "slack", time.Millisecond, time.Minute)
		d := retry.NewDeadline(start, wait, slack, 5*time.Second)
		failures, answers := rapid.IntRange(0, 20).Draw(t, "failures"), 0

		now := start
		for !d.Reached(now) {
			asked := d.Wait(now)
			if failures > 0 && rapid.Bool().Draw(t, "fails") {
				failures--
				now = now.Add(duration(t, "fails after", 0, asked))
			} else {
				answers++
				now = now.Add(asked + duration(t, "jitter", 0, asked/16))
			}
		}

		require.WithinRange(t, now, start.Add(wait), start.Add(wait+slack))
		require.LessOrEqual(t, answers, 6, "each answer leaves at most a seventeenth")
	})
}

func TestTheMomentsOfADeadlineAreInOrderForAnyInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		anyDuration := func(name string) time.Duration { return duration(t, name, math.MinInt64, math.MaxInt64) }
		d := retry.NewDeadline(start, anyDuration("wait"), anyDuration("slack"), anyDuration("grace"))

		require.GreaterOrEqual(t, d.Wait(start), time.Duration(0))
		require.False(t, d.Overdue().Before(start))
		require.False(t, d.End().Before(d.Overdue()))
		require.False(t, d.Next(start).After(d.End()))
		require.Equal(t, d.End(), d.Next(d.Overdue()))
	})
}

func TestPausesGrowWithinTheirBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := retry.Backoff{Min: duration(t, "min", 1, time.Hour), Max: duration(t, "max", 1, 24*time.Hour)}
		failures := rapid.IntRange(2, math.MaxInt).Draw(t, "failures")
		step := time.Duration(min(float64(b.Min)*math.Pow(2, float64(failures-2)), float64(b.Max)))

		require.Zero(t, b.Pause(1))
		pause := b.Pause(failures)
		require.LessOrEqual(t, pause, step)
		require.GreaterOrEqual(t, pause, step/2)
	})
}

func TestDefaultPausesAreJitteredAndLastAtMostASecond(t *testing.T) {
	distinct := map[time.Duration]bool{}
	for range 100 {
		pause := retry.Backoff{}.Pause(1000)
		require.LessOrEqual(t, pause, time.Second)
		distinct[pause] = true
	}
	require.Greater(t, len(distinct), 90)
}
