package route

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// After a check has met a rate limit, there is one in slowCheck for slowFor (rules 20 and 23).
const (
	slowCheck = 30 * time.Second
	slowFor   = 30 * time.Minute
)

// leaderCheck keeps one region's polls from missing changes (rule 8), with one question at a time.
// No server releases a poll when the leader changes: one that was forwarded to a frozen leader, or
// parked on a follower that is cut off, would hear nothing. The session's server forwards
// the question to another region, as it forwards the polls.
// The answers double as signs of life, so no pings are sent beside them.
type leaderCheck struct {
	session *Session
	region  string // "" for the server's own
	polls   int    // guarded by the mutex of the session's polls

	leader   atomic.Pointer[string] // the last answer
	passedAt atomic.Int64           // from the session's start: when the last check that passed was sent
	covered  atomic.Bool            // the check of the server's own region stands for this one

	failures, hangs int           // in a row
	patience        time.Duration // with another region
	unsupported     Gap           // the server has said that it has no such check
}

func newLeaderCheck(s *Session, region string) *leaderCheck {
	interval := s.router.config.LeaderCheck
	return &leaderCheck{
		session: s, region: region, patience: interval,
		unsupported: Gap{First: interval, Longest: checksPerRepeat * interval, ForgetAfter: checksPerRepeat * interval},
	}
}

// run checks until next says that there is no more need. The first question is
// asked at once, so that later answers have one to be compared with.
func (c *leaderCheck) run(next func(pause time.Duration) bool) {
	s := c.session
	for {
		start, pause := time.Now(), s.router.config.LeaderCheck
		if c.check(start) && !s.polls.awaitsProof() {
			c.passedAt.Store(int64(start.Sub(s.since)))
		}
		if limitedAt := s.limitedAt.Load(); limitedAt != nil && time.Since(*limitedAt) < slowFor {
			pause = max(pause, slowCheck)
		}
		if c.failures > 0 || c.region != "" { // a question that hung has used up the pause
			pause -= time.Since(start)
		}
		if !next(pause) {
			return
		}
	}
}

// check reports whether the polls that are parked can hear of changes.
func (c *leaderCheck) check(now time.Time) (passed bool) {
	s := c.session
	if !c.unsupported.Over(now) {
		return c.pingInstead()
	}
	leader, err := c.ask()
	c.covered.Store(errors.Is(err, ErrNoLeaderCheck))
	switch {
	case errors.Is(err, ErrNoLeaderCheck) && !errors.Is(err, ErrSuperseded):
		c.unsupported.Begin(now)
		return c.leader.Load() == nil && s.Checked() && c.pingInstead()
	case errors.Is(err, ErrChecksTooOften):
		s.limitedAt.Store(new(now))
		return false
	case err != nil:
		c.noteFailure(err)
		return false
	}

	// A question that is answered again may have taken another way than the one on which the polls are stuck.
	// Within the region that takes gossip longer than one hang, which may be only overload.
	last, rerouted := c.leader.Swap(&leader), c.hangs >= errorLimit || c.hangs > 0 && c.region != ""
	changed := last != nil && leader != *last
	c.failures, c.hangs = 0, 0
	if c.region == "" {
		s.setLeaderless(leader == "")
	}
	if (changed || rerouted) && (leader != "" || c.region != "") {
		s.Link.Recall(c.region, Superseded{Reason: "the leader may have changed"})
	}
	if changed && c.region == "" {
		s.noteNewLeader()
	}
	return leader != "" && !changed && !rerouted
}

// pingInstead serves the watches that track their freshness on a service with no leader.
func (c *leaderCheck) pingInstead() bool {
	s := c.session
	return c.region == "" && s.tracked.Load() > 0 && s.Link.Ping(s.router.ctx) == nil
}

// ask gives up on another region early, since the next question may be forwarded to a server that is not frozen.
func (c *leaderCheck) ask() (string, error) {
	r, link := c.session.router, c.session.Link
	if c.region == "" {
		return link.Leader(r.ctx, "")
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(r.ctx, c.patience)
	defer cancel()
	leader, err := link.Leader(ctx, c.region)
	c.patience = max(r.config.LeaderCheck, min(2*time.Since(start), r.config.Timeout))
	if errors.Is(err, context.DeadlineExceeded) && !link.Busy() {
		err = ErrOverdue
	}
	return leader, err
}

// noteFailure looks for a server that does answer, after two failures in a row (rule 14).
func (c *leaderCheck) noteFailure(err error) {
	if errors.Is(err, ErrPaused) || errors.Is(err, ErrLost) || errors.Is(err, ErrSuperseded) {
		return
	}
	if errors.Is(err, ErrOverdue) {
		c.hangs++
	}
	if c.failures++; c.failures >= errorLimit && c.region == "" {
		c.session.router.Leave(c.session, reasonNoCheck)
	}
}

// namesSameLeader recognises a region that is the server's own.
func (c *leaderCheck) namesSameLeader(other *leaderCheck) bool {
	a, b := c.leader.Load(), other.leader.Load()
	return a != nil && b != nil && *a != "" && *a == *b
}
