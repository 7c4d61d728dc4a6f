package route

import (
	"errors"
	"time"

	"github.com/punctual/punctual/rpc"
)

// discoverEvery is how often a session in use asks for the peers. It also asks
// when it is new, and when the leader changes.
const discoverEvery = 15 * time.Second

// leaderCheck keeps polls from missing changes (rule 8), with one question at a time
// for the whole session. No server releases a poll when the leader changes: one
// that was forwarded to a frozen leader, or parked on a follower that is cut off,
// would hear nothing. The answers double as signs of life, so no pings are sent beside them.
type leaderCheck struct {
	session     *Session
	unsupported bool
	answered    bool
	leader      string // the last answer
	failures    int    // in a row
	discoverAt  time.Time
}

func (c *leaderCheck) run() {
	config := &c.session.router.config
	// The first question is asked at once, so that later answers have one to be compared with.
	for {
		start, pause := time.Now(), config.LeaderCheck
		if c.check() {
			c.session.checkedAt.Store(int64(start.Sub(c.session.since)))
		}
		c.session.checked.Store(true)
		if c.failures > 0 { // a question that hung has used up the pause
			pause -= time.Since(start)
		}
		if c.discoveryDue() {
			c.discover()
		}
		if !c.session.sleep(pause) || !c.awaitCalls() {
			return
		}
	}
}

// awaitCalls returns when a check is worth its message, or false when the session
// has ended. A call that is answered promptly needs none.
func (c *leaderCheck) awaitCalls() bool {
	s := c.session
	for s.attempts.Load() == 0 {
		select {
		case <-s.used: // left by calls that have ended
			continue
		default:
		}
		if s.attempts.Load() > 0 {
			break
		}
		select {
		case <-s.used:
		case <-s.Link.Done():
			return false
		}
		if s.Leaderless() || c.discoveryDue() {
			break
		}
		if !s.sleep(s.router.config.LeaderCheck / 10) {
			return false
		}
	}
	return true
}

// check reports whether the polls that are parked can hear of changes.
func (c *leaderCheck) check() (passed bool) {
	s := c.session
	if c.unsupported {
		return s.tracked.Load() > 0 && s.Link.Ping(s.router.ctx) == nil
	}
	leader, err := s.Link.Leader(s.router.ctx, "")
	if err != nil {
		c.noteFailure(err)
		return false
	}
	s.remote.setLeader(leader)
	changed := c.answered && leader != c.leader
	c.leader, c.answered, c.failures = leader, true, 0
	if changed {
		c.discoverAt = time.Time{}
		s.Doubts.clearAll() // the old leader explains them
	}

	switch wasLeaderless := s.leaderless.Swap(leader == ""); {
	case leader == "":
		if !wasLeaderless {
			s.Link.Recall("", *ErrLeaderless)
		}
		s.router.Leave(s, ReasonNoLeader)
	case changed:
		s.Link.Recall("", Superseded{Reason: "the leader changed"})
		s.router.wake()
	default:
		return true
	}
	return false
}

// noteFailure looks for a server that does answer, after two failures in a row (rule 14).
func (c *leaderCheck) noteFailure(err error) {
	c.unsupported = errors.Is(err, ErrNoLeaderCheck)
	if c.unsupported || errors.Is(err, ErrPaused) || errors.Is(err, ErrLost) || errors.Is(err, ErrSuperseded) {
		return
	}
	if c.failures++; c.failures >= errorLimit {
		c.session.router.leaveUnchecked(c.session)
	}
}

func (c *leaderCheck) discoveryDue() bool {
	return c.session.router.config.Discover && !time.Now().Before(c.discoverAt)
}

// discover learns the cluster's servers. A server that has yet to join has no
// peers, and is asked again at the next check.
func (c *leaderCheck) discover() {
	s := c.session
	peers, err := s.Link.Peers(s.router.ctx)
	if len(peers) > 0 || errors.As(err, new(*rpc.ServerError)) {
		c.discoverAt = time.Now().Add(discoverEvery)
	}
	if len(peers) > 0 {
		s.router.setPeers(s, peers)
	}
}
