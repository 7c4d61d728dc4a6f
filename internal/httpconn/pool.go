package httpconn

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// Link is what a [Pool] needs of the link that it belongs to.
type Link interface {
	// Connect opens a connection. An error that wraps a [DialError] is never taken for the server's refusal.
	Connect(ctx context.Context, upgrades bool) (*Conn, error)
	// NewPing returns a request that the server answers by itself.
	NewPing(ctx context.Context) (*http.Request, context.CancelFunc)
	RoundTrip() time.Duration
	// These are as in package liveness.
	Unusable() error
	Trouble() <-chan struct{}
	WhyTrouble() error
}

// Pool is one link's connections. It is safe for concurrent use.
type Pool struct {
	server *Server
	link   Link
	dials  sync.WaitGroup

	conns       map[*Conn]struct{} // all but those that were abandoned; nil once the pool is closed
	idle        []*Conn            // that speak HTTP/1.1, the longest idle first
	shared      []*Conn            // that speak HTTP/2
	work, polls queue
	waiting     [turn + 1]int // in the two queues, by kind

	dialing, working int
	multiplexes      bool      // the last new connection spoke HTTP/2
	oneShot          bool      // the server closes a connection after each answer, so a ping would use it up
	lookedAt         time.Time // when spares were last wanted, if they are still open
	lookAfter        time.Time
}

// NewPool returns a pool that must be closed.
func (s *Server) NewPool(link Link) *Pool {
	p := &Pool{server: s, link: link, conns: map[*Conn]struct{}{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pools = append(s.pools, p)
	return p
}

// Need is what a request asks of a pool.
type Need struct {
	Kind Kind
	// Writes asks for a connection that has answered lately.
	Writes bool
	// Due orders the requests that queue (rule 6). At Until, Take gives [route.ErrOverdue].
	Due, Until time.Time
	LastTurn   Turn // of a poll
}

// Kind says how a request uses a connection.
type Kind uint8

// The kinds of [Need].
const (
	Brief     Kind = iota // it does not block
	Poll                  // it gets a place, or a turn
	PollsRead             // as at a deadline. Beyond the few connections for work it needs a place, since an election holds all such reads at once
	Urgent                // it waits behind no other, whatever the limit, and keeps its connection for as long as it likes
	Upgrade               // the same, and it needs HTTP/1.1
	turn
)

// Take returns a trip that has a connection, and is yet to be sent.
func (p *Pool) Take(ctx context.Context, need Need) (*Trip, error) {
	if need.Kind == Upgrade {
		return p.takeOwn(ctx, need)
	}
	trip, w := p.takeOrQueue(ctx, need)
	if w == nil {
		return trip, nil
	}
	timer := time.NewTimer(time.Until(need.Until))
	defer timer.Stop()
	var err error
	select {
	case <-w.served:
		return w.trip, w.err
	case <-p.link.Trouble():
		err = p.link.WhyTrouble()
	case <-ctx.Done():
		err = ctx.Err()
	case <-timer.C:
		err = route.ErrOverdue
	}
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	if w.queue != nil {
		p.answer(w, nil, err)
		p.server.serve(time.Now())
	}
	return w.trip, w.err
}

func (p *Pool) takeOrQueue(ctx context.Context, need Need) (*Trip, *waiter) {
	s, now := p.server, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p.work) == 0 && (need.Kind != Poll || len(p.polls) == 0) {
		if trip := p.takeFree(need, now); trip != nil {
			return trip, nil
		}
	}
	w := &waiter{Need: need, ctx: ctx, served: make(chan struct{})}
	switch need.Kind {
	case Poll:
		p.polls.push(w, later(need.LastTurn.at.Add(turnEvery), now))
	case Urgent:
		p.work.push(w, time.Time{})
	default:
		p.work.push(w, need.Due)
	}
	p.waiting[need.Kind]++
	s.serve(now)
	return nil, w
}

// answer ends a request's wait.
func (p *Pool) answer(w *waiter, trip *Trip, err error) {
	w.queue.remove(w)
	p.waiting[w.Kind]--
	if w.Kind == turn && trip == nil {
		p.server.turns.underWay--
	}
	w.trip, w.err = trip, err
	close(w.served)
}

// setRole moves a connection of HTTP/1.1 from one use to the next.
func (p *Pool) setRole(c *Conn, r role) {
	if c.role == working {
		p.working--
	}
	if r == working {
		p.working++
	}
	p.server.setRole(c, r)
}

// Discard closes a connection from [Pool.Open].
func (p *Pool) Discard(c *Conn) {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	p.closeConn(c, false)
	p.server.serve(time.Now())
}

func (p *Pool) closeConn(c *Conn, reset bool) {
	if c.role == closed {
		return
	}
	if isIt := func(other *Conn) bool { return other == c }; c.multiplexed {
		p.shared = slices.DeleteFunc(p.shared, isIt)
	} else if c.role == idle {
		p.idle = slices.DeleteFunc(p.idle, isIt)
	}
	delete(p.conns, c)
	p.setRole(c, closed)
	c.close(reset)
}

// CloseIdle closes the connections that carry nothing.
func (p *Pool) CloseIdle() {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	for len(p.idle) > 0 {
		p.closeConn(p.idle[0], false)
	}
}

// Close closes the connections, with a reset if asked. It leaves those of parked polls to [Trip.Release], since the server still counts them.
func (p *Pool) Close(reset bool) {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range p.conns {
		if c.role != parked {
			p.closeConn(c, reset)
		}
	}
	p.conns = nil
	if s.pools = slices.DeleteFunc(s.pools, func(other *Pool) bool { return other == p }); len(s.pools) == 0 && s.timer != nil {
		s.timer.Stop()
		s.wakeAt = time.Time{}
	}
	s.serve(time.Now())
}

// Wait returns when the dials of a closed pool have ended.
func (p *Pool) Wait() {
	p.server.mu.Lock() // a dial may be starting that has not seen the link's end; no later one starts
	dials := &p.dials
	p.server.mu.Unlock()
	dials.Wait()
}

// closeLag is how long after a dead server has refused a dial the close of its connections may be read.
const closeLag = 5 * time.Millisecond

// HasOpenConn is for when a dial has failed. It reports whether any connection may still work.
func (p *Pool) HasOpenConn() bool {
	p.server.mu.Lock()
	conns := slices.Collect(maps.Keys(p.conns))
	p.server.mu.Unlock()
	lag := time.NewTimer(closeLag)
	defer lag.Stop()
	for _, c := range conns {
		if !c.IsOpen() {
			continue
		}
		select {
		case <-c.socket.closed:
		case <-lag.C:
			return true
		}
	}
	return false
}

func (p *Pool) anyOpenLocked() bool {
	for c := range p.conns {
		if c.IsOpen() {
			return true
		}
	}
	return false
}

// InUse is how many connections carry something.
func (p *Pool) InUse() int {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	return len(p.conns) - len(p.idle)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
