package liveness

import (
	"cmp"
	"time"

	"github.com/punctual/punctual/internal/route"
)

const (
	// timerSlop is how late a timer may fire without showing that the process was held up.
	timerSlop = 5 * time.Millisecond
	// shortestExtension and longestExtension bound how soon a wait looks again at a busy link.
	shortestExtension = 10 * time.Millisecond
	longestExtension  = 500 * time.Millisecond
)

// Wait is the time that a request gives the server. Time for which the server is not to blame is added to it.
type Wait struct {
	Until    time.Time
	Limit    time.Time     // of extensions for a busy link; zero for none
	due      time.Duration // the link's age when Until first passed
	caughtUp bool          // the last extension was for reading what arrived during a pause
	paused   bool
}

// Extend is called when Until has passed. It moves Until on, or returns the wait's error.
func (w *Wait) Extend(m *Monitor) error {
	now := time.Now()
	if late := now.Sub(w.Until); late > timerSlop && !w.caughtUp { // rule 16
		w.Until, w.caughtUp = now.Add(min(late, route.ShortestPause)), true
		w.paused = w.paused || late > route.ShortestPause
		return nil
	}
	if w.Limit.IsZero() || now.Before(w.Limit) { // rule 15
		w.due = cmp.Or(w.due, m.Age())
		if d := m.holdUp(w.due); d > 0 {
			w.Until, w.caughtUp = w.withinLimit(now.Add(d)), false
			return nil
		}
	}
	if w.paused {
		return route.ErrPaused
	}
	return route.ErrOverdue
}

// Cover moves Until on to when a reply that is arriving would count as stalled.
func (w *Wait) Cover(stallsAt time.Time) {
	if t := w.withinLimit(stallsAt); t.After(w.Until) {
		w.Until, w.due = t, 0
	}
}

func (w *Wait) withinLimit(t time.Time) time.Time {
	if !w.Limit.IsZero() && w.Limit.Before(t) {
		return w.Limit
	}
	return t
}
