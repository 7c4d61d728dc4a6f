package httpconn

import (
	"slices"
	"time"
)

// This file gives connections to the requests that wait, and closes those that nobody needs.

const (
	// maxIdle is how long a connection of HTTP/1.1 is kept for the next request. Each counts against the server's limit.
	maxIdle = 5 * time.Second
	// maxIdleForWrite is shorter: a write that crosses the close of an idle connection is left in doubt. After that, a ping goes first.
	maxIdleForWrite = time.Second
	// maxIdleShared is the same for HTTP/2, whose server says which requests it has taken when it closes.
	maxIdleShared = 90 * time.Second
	// sparesLinger is how long spares are kept for the next of many polls that start one after another.
	sparesLinger = 50 * time.Millisecond
	// streamsForWork is how many of each connection's streams polls leave to other requests.
	streamsForWork = 4
)

func (p *Pool) serve(now time.Time) {
	for served := true; served; {
		served = len(p.work) > 0 && p.serveFirst(p.work, now) || len(p.work) == 0 && len(p.polls) > 0 && p.serveFirst(p.polls, now)
	}
	p.closeSurplus(now)
	if len(p.work)+len(p.polls) == 0 || p.link.Unusable() != nil {
		return
	}
	p.startDials(now)
	if p.grantTurns(now) {
		p.serve(now)
	}
}

func (p *Pool) serveFirst(q queue, now time.Time) bool {
	w := q[0]
	trip := p.takeFree(w.Need, now)
	if trip != nil {
		p.answer(w, trip, nil)
	}
	return trip != nil
}

// takeFree returns nil unless a connection is free, and the request may have it.
func (p *Pool) takeFree(need Need, now time.Time) *Trip {
	for _, c := range p.shared {
		if !c.retired && (need.Kind != Poll || c.trips == 0 || c.client.Available() > streamsForWork) && c.client.Reserve() == nil {
			c.trips++
			return &Trip{pool: p, conn: c, IsTurn: need.Kind == turn, Turn: need.LastTurn}
		}
	}
	for s := p.server; len(p.idle) > 0; {
		c, r := p.idle[len(p.idle)-1], working
		switch {
		case need.Kind == Poll, need.Kind == PollsRead && p.working >= fewWorking:
			if r = parked; s.freePlaces(now) <= 0 && (len(p.idle) <= spares || !s.mayLook(now)) {
				return nil
			}
		case need.Kind == Urgent:
			r = kept
		}
		if need.Writes && now.Sub(c.idleSince) >= maxIdleForWrite {
			return nil
		}
		if c.client.Reserve() != nil {
			p.closeConn(c, false)
			continue
		}
		p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
		p.setRole(c, r)
		s.places = max(s.places, s.count[parked])
		return &Trip{pool: p, conn: c, IsTurn: need.Kind == turn, Turn: need.LastTurn}
	}
	return nil
}

// keep makes a connection that carries nothing ready for the next request.
func (p *Pool) keep(c *Conn, now time.Time) {
	if p.conns == nil || c.role == closed || !c.IsOpen() {
		p.closeConn(c, false)
		return
	}
	p.conns[c] = struct{}{}
	if c.idleSince = now; !c.multiplexed {
		p.setRole(c, idle)
		p.idle = append(p.idle, c)
	}
}

func (p *Pool) closeSurplus(now time.Time) {
	s := p.server
	if !p.lookedAt.IsZero() {
		if p.waiting[Poll]+p.waiting[PollsRead] > 0 && p.mayLook(now) {
			p.lookedAt = now
		}
		if end := p.lookedAt.Add(sparesLinger); now.Before(end) && (p.mayLook(now) || p.dialing > 0) { // a dial that took a spare's place would spoil the count
			s.wakeBy(end, now)
		} else if p.lookedAt = (time.Time{}); len(p.idle) > 1 {
			for range min(len(p.idle)-1, spares) {
				p.closeConn(p.idle[0], false)
			}
		}
	}
	for len(p.idle) > 0 && (now.Sub(p.idle[0].idleSince) >= maxIdle || p.hasTooMany(now) || s.isStarved(p)) {
		p.closeConn(p.idle[0], false)
	}
	if len(p.idle) > 0 {
		s.wakeBy(p.idle[0].idleSince.Add(maxIdle), now)
	}
	for _, c := range slices.Backward(p.shared) {
		if end := c.idleSince.Add(maxIdleShared); c.trips == 0 && (!now.Before(end) || c.retired || c.client.Available() == 0) {
			p.closeConn(c, false)
		} else if c.trips == 0 {
			s.wakeBy(end, now)
		}
	}
}

func (p *Pool) hasTooMany(now time.Time) bool {
	return p.lookedAt.IsZero() && len(p.idle)+p.working > fewWorking && p.server.room(now) < 0
}

// isStarved reports whether a pool other than p has requests that MaxConns keeps from dialling.
func (s *Server) isStarved(p *Pool) bool {
	return s.roomUnderMaxConns() <= 0 && slices.ContainsFunc(s.pools, func(other *Pool) bool {
		return other != p && len(other.work) > 0 && other.working+other.dialing == 0
	})
}
