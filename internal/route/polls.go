package route

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxRegions bounds the regions whose leaders one session asks about.
	maxRegions = 256
	// checksPerRepeat times LeaderCheck is how long a server may hold polls and answer nothing, before one is repeated.
	checksPerRepeat = 60
)

// Poll is a request that is parked on a session. Its methods must not block.
type Poll interface {
	// Cost guesses how much work an answer is, beside that of other polls. One with a negative cost is never repeated.
	Cost() int
	// Choose has its call ask the same without blocking, until a server answers.
	Choose()
}

// parkedPolls is a session's polls, and a leader check for each other region that they name.
type parkedPolls struct {
	served   atomic.Bool // a call has been answered since the last leader check
	unproven atomic.Bool // a poll has been told to repeat, and no call has been answered since

	mu       sync.Mutex
	checks   map[Poll]*leaderCheck // nil for a poll that names no region
	regions  map[string]*leaderCheck
	provenAt time.Time
	repeats  Poll
	ended    bool
	running  sync.WaitGroup
}

// BeginPoll counts a parked poll for the region that its request names. EndPoll must follow.
func (s *Session) BeginPoll(poll Poll, region string) {
	p := &s.polls
	p.mu.Lock()
	defer p.mu.Unlock()
	check := p.regions[region]
	if check == nil && region != "" && !p.ended && len(p.regions) < maxRegions {
		check = newLeaderCheck(s, region)
		p.regions[region] = check
		p.running.Go(func() { s.checkRegion(check) })
	}
	if p.checks[poll] = check; check != nil {
		check.polls++
	}
}

// EndPoll undoes [Session.BeginPoll].
func (s *Session) EndPoll(poll Poll) {
	p := &s.polls
	p.mu.Lock()
	defer p.mu.Unlock()
	if check := p.checks[poll]; check != nil {
		check.polls--
	}
	if delete(p.checks, poll); p.repeats == poll {
		p.repeats = nil
	}
}

// checkRegion runs while the region has polls.
func (s *Session) checkRegion(c *leaderCheck) {
	p := &s.polls
	c.run(func(pause time.Duration) bool {
		if c.namesSameLeader(s.own) {
			c.covered.Store(true)
			return false // the region stays listed, so it is not asked about again
		}
		alive := s.sleep(pause)
		p.mu.Lock()
		defer p.mu.Unlock()
		if c.polls == 0 {
			delete(p.regions, c.region)
		}
		return alive && c.polls > 0
	})
}

// CheckedAt is when the last check was sent which showed that the region's polls could hear of changes.
func (s *Session) CheckedAt(region string) time.Time {
	s.polls.mu.Lock()
	check := s.polls.regions[region]
	s.polls.mu.Unlock()
	if region == "" || check != nil && check.covered.Load() {
		check = s.own
	} else if check == nil {
		return time.Time{}
	}
	return s.since.Add(time.Duration(check.passedAt.Load()))
}

// NoteServed records that the server has answered a real call.
func (s *Session) NoteServed() {
	if !s.polls.served.Load() { // spares busy callers a shared write
		s.polls.served.Store(true)
	}
}

func (p *parkedPolls) awaitsProof() bool { return p.unproven.Load() && !p.served.Load() }

// repeatIfUnproven has the cheapest poll repeated, if the server has answered no call for long.
// A server that hangs calls looks just like one with nothing to report (rule 14).
func (s *Session) repeatIfUnproven() {
	p, now := &s.polls, time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.served.Load() || len(p.checks) == 0 && !p.unproven.Load() {
		p.provenAt, p.repeats = now, nil
		p.unproven.Store(false)
		p.served.Store(false)
	}
	if p.repeats != nil || s.Leaderless() || now.Sub(p.provenAt) < checksPerRepeat*s.router.config.LeaderCheck {
		return
	}
	if p.repeats = p.cheapestLocked(); p.repeats != nil {
		p.unproven.Store(true)
		p.repeats.Choose()
	}
}

// cheapestLocked prefers the server's own region: another may be down, through no fault of the server.
func (p *parkedPolls) cheapestLocked() (cheapest Poll) {
	var least int64
	for poll, check := range p.checks {
		cost := int64(poll.Cost())
		if cost < 0 {
			continue
		}
		if check != nil && !check.covered.Load() {
			cost += 1 << 40
		}
		if cheapest == nil || cost < least {
			cheapest, least = poll, cost
		}
	}
	return cheapest
}

// end waits for the checks, which end with the session's link.
func (p *parkedPolls) end() {
	p.mu.Lock()
	p.ended = true
	p.mu.Unlock()
	p.running.Wait()
}
