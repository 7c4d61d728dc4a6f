package client

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// errNoLeaderCheck means that the service has no notion of a leader.
var errNoLeaderCheck = errors.New("the server does not say who leads")

func (s *session) askLeader(ctx context.Context) (string, error) {
	leader, err := ask[string](ctx, s, "Status.Leader", "")
	if errors.Is(err, rpc.ErrUnknownMethod) || errors.Is(err, rpc.ErrMalformed) && !errors.Is(err, transport.ErrLost) {
		return "", errNoLeaderCheck
	}
	return leader, err
}

// watchLeader keeps polls from going blind (rule 8), with one question at a time
// for the whole connection. No server releases a poll when the leader changes: one
// that was forwarded to a frozen leader, or parked on a follower that is cut off,
// would hear nothing. The answers double as signs of life, so no pings are sent beside them.
func (s *session) watchLeader() {
	var (
		leader  string
		asked   bool
		known   bool // leader is an answer
		answers = true
	)
	for (answers || s.pool.config.Discover) && s.awaitCalls(!asked) {
		asked = true
		if answers {
			named, err := s.askLeader(s.pool.ctx)
			answers = !errors.Is(err, errNoLeaderCheck)
			if err == nil {
				changed := known && named != leader
				s.heed(named, changed)
				if changed {
					s.discoverAt = time.Time{}
				}
				leader, known = named, true
			}
		}
		if s.discoveryDue() {
			s.discover()
		}
		if !s.sleep(s.pool.config.LeaderCheck) {
			return
		}
	}
}

// awaitCalls returns when a check is worth its message, or false when the session
// has ended. A call that is answered promptly needs none, once the first answer
// has given later ones something to be compared with.
func (s *session) awaitCalls(first bool) bool {
	for s.waiting.Load() == 0 && !first {
		select {
		case <-s.used: // left by calls that have ended
			continue
		default:
		}
		if s.waiting.Load() > 0 {
			break
		}
		select {
		case <-s.used:
		case <-s.conn.Done():
			return false
		}
		if s.leaderless.Load() || s.discoveryDue() {
			break
		}
		if !s.sleep(s.pool.config.LeaderCheck / 10) {
			return false
		}
	}
	return true
}

// heed acts on what the server says of the leader.
func (s *session) heed(leader string, changed bool) {
	p := s.pool
	wasLeaderless := s.leaderless.Swap(leader == "")
	switch {
	case leader == "":
		if !wasLeaderless {
			s.conn.Recall(transport.Superseded{Reason: reasonNoLeader, Cause: rpc.ErrNoLeader})
		}
		p.leave(s, reasonNoLeader)
	case changed:
		s.conn.Recall(transport.Superseded{Reason: "the leader changed"})
		p.mu.Lock()
		p.announce(nil)
		p.mu.Unlock()
	}
}
