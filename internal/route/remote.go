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
	mu       sync.Mutex
	byRegion map[string]*regionCheck
	leader   string // of the server's own region, when it last named one
	ended    bool
	running  sync.WaitGroup
}

type regionCheck struct {
	polls     int
	own       bool // the session's leaderCheck covers it
	checkedAt time.Time
}

// BeginPoll counts a parked poll for the region that its request names. If it reports true, EndPoll must follow.
func (s *Session) BeginPoll(region string) bool {
	c := &s.remote
	if region == "" {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byRegion[region] == nil {
		if c.ended || len(c.byRegion) == maxRegions {
			return false
		}
		c.byRegion[region] = new(regionCheck)
		c.running.Go(func() { s.checkRegion(region) })
	}
	c.byRegion[region].polls++
	return true
}

// EndPoll undoes [Session.BeginPoll].
func (s *Session) EndPoll(region string) {
	c := &s.remote
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byRegion[region].polls--
}

// checkRegion sends a region's polls again whenever its leader may have changed. A question that hangs
// is given up early, since the next may be forwarded to a server that is not frozen. So may the polls.
func (s *Session) checkRegion(region string) {
	interval := s.router.config.LeaderCheck
	var last string
	for asked, hung, patience := false, false, interval; ; asked = true {
		start := time.Now()
		ctx, cancel := context.WithTimeout(s.router.ctx, patience)
		leader, err := s.Link.Leader(ctx, region)
		cancel()
		switch {
		case errors.Is(err, ErrNoLeaderCheck), err == nil && s.remote.isOwn(leader):
			s.remote.update(region, func(c *regionCheck) { c.own = true })
			return // the region stays listed, so it is not asked about again
		case err == nil:
			if hung || asked && leader != last {
				s.Link.Recall(region, Superseded{Reason: "the region's leader may have changed"})
			} else if leader != "" {
				s.remote.update(region, func(c *regionCheck) { c.checkedAt = start })
			}
			last, hung, patience = leader, false, max(interval, 2*time.Since(start))
		case errors.Is(err, context.DeadlineExceeded):
			hung, patience = !s.Link.Busy(), min(2*patience, s.router.config.Timeout)
		}
		if !s.sleep(interval-time.Since(start)) || s.remote.forgetIfUnused(region) {
			return
		}
	}
}

func (c *regionChecks) update(region string, change func(*regionCheck)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.byRegion[region])
}

func (c *regionChecks) checkedAt(region string) (at time.Time, isRemote bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if check := c.byRegion[region]; check != nil {
		return check.checkedAt, !check.own
	}
	return at, region != ""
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
	unused := c.byRegion[region].polls == 0
	if unused {
		delete(c.byRegion, region)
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
