package route

import (
	"context"
	"errors"
	"sync"
	"time"
)

// maxRegions bounds the regions whose leaders one session asks about.
const maxRegions = 256

// regionChecks runs a leader check for each other region in which a session has polls (rule 8).
// The session's server forwards the question, as it forwards the polls.
type regionChecks struct {
	mu      sync.Mutex
	polls   map[string]int // by region; each has been given a check
	leader  string         // of the server's own region, when it last named one
	ended   bool
	running sync.WaitGroup
}

// BeginPoll counts a parked poll for the region that its request names. If it reports true, EndPoll must follow.
func (s *Session) BeginPoll(region string) bool {
	c := &s.remote
	if region == "" {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, checked := c.polls[region]; !checked {
		if c.ended || len(c.polls) == maxRegions {
			return false
		}
		c.running.Go(func() { s.checkRegion(region) })
	}
	c.polls[region]++
	return true
}

// EndPoll undoes [Session.BeginPoll].
func (s *Session) EndPoll(region string) {
	c := &s.remote
	c.mu.Lock()
	defer c.mu.Unlock()
	c.polls[region]--
}

// checkRegion sends a region's polls again whenever its leader may have changed. A question that
// hangs is given up early, since the next may be forwarded to a server that is not frozen.
func (s *Session) checkRegion(region string) {
	interval := s.router.config.LeaderCheck
	var last string
	for asked, patience := false, interval; ; asked = true {
		start := time.Now()
		ctx, cancel := context.WithTimeout(s.router.ctx, patience)
		leader, err := s.Link.Leader(ctx, region)
		cancel()
		switch {
		case errors.Is(err, ErrNoLeaderCheck), err == nil && s.remote.isOwn(leader):
			return // the region stays listed, so it is not asked about again
		case err == nil:
			if asked && leader != last {
				s.Link.Recall(region, Superseded{Reason: "the region's leader changed"})
			}
			last, patience = leader, max(interval, 2*time.Since(start))
		case errors.Is(err, context.DeadlineExceeded):
			patience = min(2*patience, s.router.config.Timeout)
		}
		if !s.sleep(interval-time.Since(start)) || s.remote.forgetIfUnused(region) {
			return
		}
	}
}

func (c *regionChecks) setLeader(leader string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leader = leader
}

// isOwn recognises the server's own region, which the session's leaderCheck covers, by its leader.
func (c *regionChecks) isOwn(leader string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return leader != "" && leader == c.leader
}

func (c *regionChecks) forgetIfUnused(region string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	unused := c.polls[region] == 0
	if unused {
		delete(c.polls, region)
	}
	return unused
}

// end waits for the checks, which end with the session's link.
func (c *regionChecks) end() {
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.running.Wait()
}
