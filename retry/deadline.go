package retry

import "time"

// longest keeps sums of durations from overflowing.
const longest = 50 * 365 * 24 * time.Hour

// Deadline is the moment T at which a poll is due, fixed once for all its attempts.
type Deadline struct {
	at           time.Time
	slack, grace time.Duration
}

// NewDeadline fixes T at start + wait. Slack is how much of a server's jitter is
// accepted past T; grace is how long past T the poll may look for a server.
// If slack would use up all of grace, grace counts from T + slack instead.
// Negative durations count as 0.
func NewDeadline(start time.Time, wait, slack, grace time.Duration) Deadline {
	slack, grace = clamp(slack), clamp(grace)
	if slack >= grace {
		grace += slack
	}
	return Deadline{at: start.Add(clamp(wait)), slack: slack, grace: grace}
}

func clamp(d time.Duration) time.Duration { return min(max(d, 0), longest) }

// Wait is what an attempt that starts now should ask for: as much of the time
// that remains as it can, given that the server adds up to a sixteenth and must
// still answer by [Deadline.Overdue]. It is 0 from T on, and only then.
func (d Deadline) Wait(now time.Time) time.Duration {
	remains := clamp(d.at.Sub(now))
	room := remains + d.slack
	return min(remains, max(room-(room+16)/17, 1))
}

// Reached reports whether T has come.
func (d Deadline) Reached(now time.Time) bool { return !now.Before(d.at) }

// Overdue is T + slack, by when a server that was asked for [Deadline.Wait] should have answered.
func (d Deadline) Overdue() time.Time { return d.at.Add(d.slack) }

// End is T + grace, when the poll gives up.
func (d Deadline) End() time.Time { return d.at.Add(d.grace) }

// Next is the next moment that a pause must not sleep through: T, and from then on [Deadline.End].
func (d Deadline) Next(now time.Time) time.Time {
	if d.Reached(now) {
		return d.End()
	}
	return d.at
}
