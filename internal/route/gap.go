package route

import (
	"math/rand/v2"
	"time"
)

// Gap spaces out something that keeps happening. It doubles from First to Longest each time
// that it begins, and starts afresh once it has been over for ForgetAfter (rule 23).
type Gap struct {
	First, Longest, ForgetAfter time.Duration

	length time.Duration
	ends   time.Time
}

// Begin starts the next gap. Up to an eighth is added, so that clients do not act in step.
func (g *Gap) Begin(now time.Time) {
	g.length = min(max(2*g.Length(now), g.First), g.Longest)
	g.ends = now.Add(g.length + rand.N(g.length/8+1))
}

// Over reports whether the last gap has ended.
func (g *Gap) Over(now time.Time) bool { return !now.Before(g.ends) }

// Allow begins the next gap, if the last has ended.
func (g *Gap) Allow(now time.Time) bool {
	over := g.Over(now)
	if over {
		g.Begin(now)
	}
	return over
}

// Length is that of the last gap, or 0 if it is forgotten.
func (g *Gap) Length(now time.Time) time.Duration {
	if now.Sub(g.ends) > g.ForgetAfter {
		return 0
	}
	return g.length
}

// forget ends the gap, so that the next is a first one.
func (g *Gap) forget() { g.length, g.ends = 0, time.Time{} }
