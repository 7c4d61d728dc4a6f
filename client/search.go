package client

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// headStart is how long a dial or a look-up runs alone before the next starts beside it.
const headStart = 250 * time.Millisecond

// search dials servers until one answers. It belongs to the pool, so it outlives the caller that began it.
type search struct {
	pool   *pool
	move   *move // nil if there is no connection
	ctx    context.Context
	cancel context.CancelFunc
	hurry  chan struct{}

	// Only the search's own goroutine uses these.
	results  chan result
	pending  map[string]bool // dials and look-ups under way
	failures dialErrors
	warned   bool
}

// result ends a dial or a look-up.
type result struct {
	key     string
	session *session // nil after a look-up
	err     error
}

// startSearch needs p.mu held, and no other search.
func (p *pool) startSearch(m *move) {
	s := &search{pool: p, move: m, hurry: make(chan struct{}, 1), results: make(chan result), pending: map[string]bool{}}
	s.ctx, s.cancel = context.WithCancel(p.ctx)
	p.search = s
	if m == nil {
		p.workers.Go(s.connect)
	} else {
		p.workers.Go(s.tryToMove)
	}
}

// stopSearch needs p.mu held.
func (p *pool) stopSearch() {
	if p.search != nil {
		p.search.cancel()
		p.search = nil
	}
}

// whileWanted runs f under the pool's mutex, unless the search has been stopped.
func (s *search) whileWanted(f func(p *pool)) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.pool.search == s {
		f(s.pool)
	}
}

// connect passes over the servers, with backoff, for as long as a call waits. A
// dial that hears nothing runs on through later passes, and holds none of them up.
func (s *search) connect() {
	for s.ctx.Err() == nil {
		var pause time.Duration
		s.whileWanted(func(p *pool) { pause = time.Until(p.nextDial) })
		if pause > 0 {
			s.collect(pause, s.hurry, func() bool { return false })
		}

		wanted := false
		s.whileWanted(func(p *pool) {
			if wanted = p.waiters > 0; !wanted && len(s.pending) == 0 {
				p.stopSearch()
			}
		})
		if wanted {
			s.pass()
			s.whileWanted((*pool).backOff)
		} else {
			s.collect(headStart, nil, s.settled)
		}
	}
}

func (s *search) tryToMove() {
	s.pass()
	s.collect(2*s.pool.config.DialTimeout, nil, s.settled) // a dial, and the question who leads
	s.whileWanted((*pool).stopSearch)
}

func (s *search) settled() bool { return len(s.pending) == 0 }

// pass starts a dial to each server in turn.
func (s *search) pass() {
	s.lookUpNames()
	var targets []target
	s.whileWanted(func(p *pool) { targets = p.servers.inDialOrder() })
	if s.move != nil {
		targets = s.move.candidates(targets)
	}
	s.failures.expected = targets
	for _, t := range targets {
		if s.start(t.addr, func() (*session, error) { return s.dial(t) }) {
			s.collect(headStart, nil, func() bool { return !s.pending[t.addr] })
		}
	}
	if s.move == nil && !s.warned && s.ctx.Err() == nil && s.failures.any() {
		s.warned = true
		s.pool.config.Logger.Warn("no server can be reached; trying on", "error", text.Escape(s.failures.snapshot().Error()))
	}
}

// start runs work beside the search, unless it is under way already.
func (s *search) start(key string, work func() (*session, error)) bool {
	if s.pending[key] || s.ctx.Err() != nil {
		return false
	}
	s.pending[key] = true
	s.pool.workers.Go(func() {
		found, err := work()
		select {
		case s.results <- result{key, found, err}:
		case <-s.ctx.Done():
			found.discard()
		}
	})
	return true
}

func (s *search) dial(t target) (*session, error) {
	p, start := s.pool, time.Now()
	conn, err := p.dialer.Dial(s.ctx, t.addr, t.listed.host)
	if err != nil && s.ctx.Err() != nil {
		err = errNoLongerNeeded
	}
	runHook(p, p.config.Hooks.Dial, DialEvent{Server: t.addr, Duration: time.Since(start), Err: err})
	if err != nil {
		return nil, err
	}
	found := newSession(p, t.addr, conn)
	if s.move == nil {
		return found, nil
	}
	if leader, err := found.askLeader(s.ctx); leader == "" && !errors.Is(err, errNoLeaderCheck) {
		found.discard()
		return nil, errors.Join(err, rpc.ErrNoLeader)
	}
	return found, nil
}

var errNoLongerNeeded = &transport.Superseded{Reason: "the dial is no longer needed"}

// collect takes in results until enough says so, for at most limit.
func (s *search) collect(limit time.Duration, interrupt <-chan struct{}, enough func() bool) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for s.ctx.Err() == nil && !enough() {
		select {
		case r := <-s.results:
			s.take(r)
		case <-timer.C:
			return
		case <-interrupt:
			return
		case <-s.ctx.Done():
		}
	}
}

func (s *search) take(r result) {
	delete(s.pending, r.key)
	s.failures.set(r.key, r.err)
	switch {
	case r.session != nil:
		if !s.pool.adopt(s, r.session) {
			r.session.discard()
		}
	case r.err != nil:
		s.whileWanted(func(p *pool) {
			p.servers.shun(r.key)
			if s.move != nil {
				return
			}
			p.dialAddr, p.dialErr = r.key, s.failures.snapshot()
			if s.failures.allIncurable() {
				p.announce(p.dialErr)
				clear(s.failures.latest) // later calls get a new verdict: a certificate may be renewed by then
			}
		})
	}
}
