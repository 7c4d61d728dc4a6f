package httpapi

import (
	"net/http"
	"time"

	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/route"
)

// This file learns how long a load balancer lets a poll wait.

// cutsTogether is the longest time between two cuts that count as one pattern (rule 23).
const cutsTogether = time.Minute

// waitLimit is what the cuts of one endpoint's polls have shown.
type waitLimit struct {
	lastAge   time.Duration
	lastEnded time.Time

	longest time.Duration
	holds   route.Gap // then it must be learned again; each time that it is, it holds for longer
}

// longestWait is the most that one attempt may ask of e, or 0 for no limit.
func (c *cluster) longestWait(e endpoint) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit, configured := c.waitLimits[e], c.transport.config.MaxWait
	switch {
	case limit == nil || limit.holds.Over(time.Now()):
		return configured
	case configured == 0:
		return limit.longest
	default:
		return min(limit.longest, configured)
	}
}

// noteCut reports whether a poll lasted long enough to have met a load balancer's timeout. Two such
// in a row at the same age set a limit on waits. They must not overlap: one crash also cuts polls that began together.
func (c *cluster) noteCut(e endpoint, start time.Time) bool {
	now := time.Now()
	age := now.Sub(start)
	if age < shortestMaxWait {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	limit := c.waitLimits[e]
	if limit == nil {
		limit = new(waitLimit)
		c.waitLimits[e] = limit
	}
	if start.Before(limit.lastEnded) {
		return true
	}
	if start.Sub(limit.lastEnded) < cutsTogether && (age-limit.lastAge).Abs() <= age/10 {
		limit.longest = min(age, limit.lastAge) * 4 / 5 // leaves room for the server's jitter
		// Learning costs two cuts, so a limit holds for many times as long as those take.
		limit.holds.First, limit.holds.Longest, limit.holds.ForgetAfter = 30*age, max(time.Hour, 30*age), cutsTogether+2*age
		limit.holds.Allow(now)
	}
	limit.lastAge, limit.lastEnded = age, now
	return true
}

// mayHaveBeenCut reports whether a poll ended as it would if a load balancer had run out of patience.
func mayHaveBeenCut(trip *httpconn.Trip) bool {
	if trip.Wait == 0 {
		return false
	}
	if trip.Err != nil {
		return !trip.Begun()
	}
	return trip.Reply.StatusCode == http.StatusGatewayTimeout || trip.Reply.StatusCode == http.StatusBadGateway
}
