package route

import (
	"errors"
	"time"

	"github.com/punctual/punctual/rpc"
)

// This file is what a session asks its own server, and when.

// discoverEvery is how often a session in use asks for the peers. It also asks
// when it is new, and when the leader changes.
const discoverEvery = 15 * time.Second

func (s *Session) checkServer() {
	s.own.run(func(pause time.Duration) bool {
		s.checked.Store(true)
		s.repeatIfUnproven()
		if s.discoveryDue() {
			s.discover()
		}
		return s.sleep(pause) && s.awaitCalls()
	})
}

// setLeaderless looks for another server for as long as this one knows no leader (rule 13).
func (s *Session) setLeaderless(leaderless bool) {
	if was := s.leaderless.Swap(leaderless); leaderless && !was {
		s.Link.Recall("", *ErrLeaderless)
	}
	if leaderless {
		s.router.Leave(s, ReasonNoLeader)
	}
}

func (s *Session) noteNewLeader() {
	s.discoverAt = time.Time{}
	s.Doubts.clearAll() // the old leader explains them
	if !s.Leaderless() {
		s.router.wake()
	}
}

// awaitCalls returns when a check is worth its message, or false when the session
// has ended. A call that is answered promptly needs none.
func (s *Session) awaitCalls() bool {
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
		if s.Leaderless() || s.discoveryDue() {
			break
		}
		if !s.sleep(s.router.config.LeaderCheck / 10) {
			return false
		}
	}
	return true
}

func (s *Session) discoveryDue() bool {
	return s.router.config.Discover && !time.Now().Before(s.discoverAt)
}

// discover learns the cluster's servers. A server that has yet to join has no
// peers, and is asked again at the next check.
func (s *Session) discover() {
	peers, err := s.Link.Peers(s.router.ctx)
	if len(peers) > 0 || errors.As(err, new(*rpc.ServerError)) {
		s.discoverAt = time.Now().Add(discoverEvery)
	}
	if len(peers) > 0 {
		s.router.setPeers(s, peers)
	}
}
