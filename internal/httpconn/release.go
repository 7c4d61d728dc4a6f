package httpconn

import (
	"slices"
	"time"

	"github.com/punctual/punctual/internal/dialect"
)

// This file is what becomes of a connection after its trip.

const (
	// maxAbandoned bounds the polls that are kept open for one server, though nobody waits for them.
	maxAbandoned = 1024
	// abandonedGrace is how long after its wait an abandoned poll is closed. The server may have begun it late.
	abandonedGrace = 15 * time.Second
)

// finish follows a trip's reply, or its failure.
func (p *Pool) finish(t *Trip) {
	s, now := p.server, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.IsTurn && !t.settled {
		s.turns.noteEnd(t, p.link.RoundTrip(), now)
	}
	if t.giveUp != nil {
		s.dropAbandoned(t)
	} else {
		p.settle(t, t.Err == nil, now)
	}
	s.serve(now)
}

func (p *Pool) release(t *Trip) {
	if t.Finished() && !t.Open { // spares most requests the lock
		return
	}
	s, now := p.server, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch stage := t.stage.Load(); {
	case t.settled:
	case stage == 0:
		t.conn.client.Release()
		p.settle(t, true, now)
	case stage == sent && t.Wait > 0 && !s.closed && t.conn.role != closed:
		p.abandon(t, now)
	default:
		p.settle(t, false, now)
	}
	s.serve(now)
}

// settle takes a trip's connection back. Unless it is clean, the request is ended first.
func (p *Pool) settle(t *Trip, clean bool, now time.Time) {
	if t.settled {
		return
	}
	if t.settled = true; t.IsTurn {
		p.server.turns.underWay--
	}
	if t.cancel != nil {
		t.cancel()
	}
	switch c := t.conn; {
	case c.multiplexed:
		if c.trips--; c.trips == 0 {
			p.keep(c, now)
		}
	case clean:
		p.keep(c, now)
	default:
		p.closeConn(c, false)
	}
}

// abandon keeps a poll open until the server answers, since the server counts it until then.
func (p *Pool) abandon(t *Trip, now time.Time) {
	s := p.server
	if len(s.abandoned) == maxAbandoned {
		s.dropAbandoned(s.abandoned[0])
	}
	if !t.conn.multiplexed {
		delete(p.conns, t.conn)
		t.conn.socket.closeWrite()
	}
	s.abandoned = append(s.abandoned, t)
	t.giveUp = time.AfterFunc(t.Start.Add(t.Wait+dialect.MaxJitter(t.Wait)+abandonedGrace).Sub(now), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dropAbandoned(t)
		s.serve(time.Now())
	})
}

func (s *Server) dropAbandoned(t *Trip) {
	if t.settled {
		return
	}
	t.giveUp.Stop()
	s.abandoned = slices.DeleteFunc(s.abandoned, func(other *Trip) bool { return other == t })
	// A server of HTTP/2 runs the handler of a stream that was reset, and has only so many on a connection.
	t.conn.retired = t.conn.retired || t.stage.Load() == sent
	t.pool.settle(t, false, time.Now())
}
