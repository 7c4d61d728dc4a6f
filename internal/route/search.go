package route

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/punctual/punctual/internal/hooks"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/rpc"
)

// HeadStart is how long a dial or a look-up runs alone before the next starts beside it.
const HeadStart = 250 * time.Millisecond

var errNoLongerNeeded = &Superseded{Reason: "the dial is no longer needed"}

// search dials servers until one answers. It belongs to the router, so it outlives the caller that began it.
type search struct {
	router   *Router
	move     *move // nil if there is no connection
	ctx      context.Context
	cancel   context.CancelFunc
	hurry    chan struct{} // ends the backoff
	relisted chan struct{} // the list of servers has changed

	// Only the search's own goroutine uses these.
	results  chan searchResult
	pending  map[string]bool // dials and look-ups under way
	failures dialErrors
	warned   bool
	restart  bool // the list has changed since this pass began
}

// searchResult ends a dial or a look-up.
type searchResult struct {
	key     string
	session *Session // nil after a look-up
	err     error
}

func newSearch(r *Router, m *move) *search {
	s := &search{router: r, move: m, hurry: make(chan struct{}, 1), relisted: make(chan struct{}, 1), results: make(chan searchResult), pending: map[string]bool{}}
	s.ctx, s.cancel = context.WithCancel(r.ctx)
	return s
}

func (s *search) run() {
	if s.move == nil {
		s.connect()
		return
	}
	s.pass()
	s.collect(2*s.router.config.DialTimeout, nil, s.idle) // a dial, and the question who leads
	s.router.endSearch(s)
}

// connect passes over the servers, with backoff, for as long as a call waits. A
// dial that hears nothing runs on through later passes, and holds none of them up.
func (s *search) connect() {
	for s.ctx.Err() == nil {
		if pause := s.router.backoffLeft(s); pause > 0 {
			s.collect(pause, s.hurry, func() bool { return false })
		}
		s.restart = false
		if !s.router.hasWaiters(s, s.idle()) {
			s.collect(HeadStart, nil, s.idle)
		} else if s.pass(); !s.restart {
			s.router.passFailed(s, s.idle())
		}
	}
}

func (s *search) isTrial() bool { return s.move != nil && s.move.trial != nil }

func (s *search) idle() bool { return len(s.pending) == 0 }

// pass starts a dial to each server in turn.
func (s *search) pass() {
	s.lookUpNames()
	targets := s.router.servers.inDialOrder()
	if s.move != nil {
		targets = s.move.candidates(targets)
	}
	s.failures.expected = targets
	for _, t := range targets {
		if !s.restart && s.router.servers.has(t.addr) && s.start(t.addr, func() (*Session, error) { return s.dial(t) }) {
			s.collect(HeadStart, nil, func() bool { return !s.pending[t.addr] })
		}
	}
	if s.move == nil && !s.warned && s.ctx.Err() == nil && s.failures.any() {
		s.warned = true
		s.router.config.Logger.Warn(UnreachableWarning, "error", text.Escape(s.failures.snapshot().Error()))
	}
}

// start runs work beside the search, unless it is under way already.
func (s *search) start(key string, work func() (*Session, error)) bool {
	if s.pending[key] || s.ctx.Err() != nil {
		return false
	}
	s.pending[key] = true
	s.router.workers.Go(func() {
		found, err := work()
		select {
		case s.results <- searchResult{key, found, err}:
		case <-s.ctx.Done():
			found.discard()
		}
	})
	return true
}

func (s *search) dial(t target) (*Session, error) {
	r, start := s.router, time.Now()
	timeout := r.servers.dialTimeout(t.addr)
	link, err := r.config.Dial(s.ctx, t.addr, t.listed, timeout)
	if err != nil && s.ctx.Err() != nil {
		err = errNoLongerNeeded
	} else {
		r.servers.noteDial(t.addr, err != nil && time.Since(start) >= timeout)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(err.Error()) // it must not pass for the caller's own deadline
	}
	hooks.Run(r.config.Hooks.Dial, hooks.DialEvent{Server: t.addr, Duration: time.Since(start), Err: err})
	if err != nil {
		return nil, err
	}
	found := newSession(r, t.addr, link)
	if s.move == nil {
		return found, nil
	}
	if leader, err := link.Leader(s.ctx, ""); leader == "" && !errors.Is(err, ErrNoLeaderCheck) {
		found.discard()
		return nil, errors.Join(err, rpc.ErrNoLeader)
	}
	return found, nil
}

// collect takes in results until enough says so, for at most limit.
func (s *search) collect(limit time.Duration, interrupt <-chan struct{}, enough func() bool) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for s.ctx.Err() == nil && !s.restart && !enough() {
		select {
		case result := <-s.results:
			s.take(result)
		case <-timer.C:
			return
		case <-s.relisted: // dials to servers that are still listed go on
			s.restart = s.move == nil
			maps.DeleteFunc(s.failures.latest, func(addr string, _ error) bool { return !s.router.servers.has(addr) })
		case <-interrupt:
			return
		case <-s.ctx.Done():
		}
	}
}

func (s *search) take(result searchResult) {
	delete(s.pending, result.key)
	s.failures.set(result.key, result.err)
	switch {
	case result.session != nil:
		s.use(result.session)
	case result.err != nil && s.ctx.Err() == nil:
		s.router.servers.markFailed(result.key)
		if s.move != nil {
			return
		}
		final := s.failures.allPermanent()
		s.router.dialFailed(s, result.key, s.failures.snapshot(), final)
		if final {
			clear(s.failures.latest) // later calls dial again: a certificate may be renewed by then
		}
	}
}

func (s *search) use(found *Session) {
	switch old, adopted := s.router.adopt(s, found); {
	case !adopted:
		found.discard()
	case old != nil && s.move != nil:
		old.Link.Drain(&Superseded{Reason: s.move.reason})
	case old != nil:
		old.Link.Drain(&Superseded{Reason: "the server was silent"})
	}
	if s.warned && s.router.current.Load() == found {
		s.router.config.Logger.Info("connected again", "server", found.Addr)
	}
}
