package client

import (
	"slices"
	"time"

	"github.com/punctual/punctual/internal/transport"
)

const (
	reasonNoLeader  = "the server knows no leader"
	reasonBehind    = "the server is behind the leader"
	reasonRebalance = "spreading the load"
)

// calmAfter is how long without a move ends a run of them.
const calmAfter = 5 * time.Second

// move is a wish to leave a server that still works. The new connection is made
// first, and only to a server that knows a leader: during an election, moving
// would send every poll again for nothing.
type move struct {
	from      *session
	reason    string
	voluntary bool // nothing is wrong with the server, and it may be picked again
}

// leave looks for a better server than that of s. It reports whether a search is under way.
// Wishes come again while their cause lasts, so one that comes too soon is dropped.
func (p *pool) leave(s *session, reason string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	switch {
	case p.current.Load() != s || p.search != nil:
		return true
	case now.Before(p.nextMove), len(p.servers.targets()) < 2 && len(p.servers.names()) == 0:
		return false
	case now.Sub(p.nextMove) > calmAfter:
		p.moves = 0
	}
	p.moves++
	p.nextMove = now.Add(p.config.Backoff.Pause(p.moves))
	p.startSearch(&move{from: s, reason: reason})
	return true
}

// rebalance picks a server at random, which may be the one in use.
func (p *pool) rebalance(s *session) {
	if s.streams.Load() > 0 { // a stream that is opened again may have a gap
		return
	}
	if s.waiting.Load() == 0 { // the next call picks, if there is one
		s.conn.Drain(&transport.Superseded{Reason: reasonRebalance})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current.Load() == s && p.search == nil {
		p.startSearch(&move{from: s, reason: reasonRebalance, voluntary: true})
	}
}

// candidates are the targets that are better than staying.
func (m *move) candidates(inDialOrder []target) []target {
	at := slices.IndexFunc(inDialOrder, func(t target) bool { return t.addr == m.from.addr })
	switch {
	case at < 0:
		return inDialOrder
	case m.voluntary:
		return inDialOrder[:at]
	default:
		return slices.Delete(inDialOrder, at, at+1)
	}
}
