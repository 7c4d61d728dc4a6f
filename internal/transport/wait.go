package transport

import (
	"time"

	"github.com/punctual/punctual/internal/route"
)

const (
	// timerSlop is how late a timer may fire without showing that the process was held up.
	timerSlop = 5 * time.Millisecond
	// shortestExtension and longestExtension bound how soon a wait looks again at a busy connection.
	shortestExtension = 10 * time.Millisecond
	longestExtension  = 500 * time.Millisecond
)

// Wait is the time that an exchange gives the server. Time for which the server is not to blame is added to it.
type Wait struct {
	until    time.Time
	limit    time.Time // of extensions for a busy connection; zero for none
	caughtUp bool      // the last extension was for reading what arrived during a pause
	paused   bool
}

// Until returns a wait that ends at until, or as late as limit while the connection is busy. A zero limit sets no bound.
func Until(until, limit time.Time) *Wait { return &Wait{until: until, limit: limit} }

// extend is called when until has passed. It moves until on, or returns the wait's error.
func (w *Wait) extend(c *Conn) error {
	now := time.Now()
	if late := now.Sub(w.until); late > timerSlop && !w.caughtUp { // rule 16
		w.until, w.caughtUp = now.Add(min(late, route.ShortestPause)), true
		w.paused = w.paused || late > route.ShortestPause
		return nil
	}
	if busyFor, busy := c.live.busy(); busy && (w.limit.IsZero() || now.Before(w.limit)) { // rule 15
		w.until, w.caughtUp = w.withinLimit(now.Add(min(max(busyFor/2, shortestExtension), longestExtension))), false
		return nil
	}
	if w.paused {
		return route.ErrPaused
	}
	return route.ErrOverdue
}

func (w *Wait) withinLimit(t time.Time) time.Time {
	if !w.limit.IsZero() && w.limit.Before(t) {
		return w.limit
	}
	return t
}
