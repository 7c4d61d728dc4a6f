package httpconn

import (
	"fmt"
	"net/http"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

const (
	// turnEvery is the least time between one poll's turns, and turnGap that between any two of a server's.
	turnEvery, turnGap = time.Second, 5 * time.Millisecond
	// turnShare is how many times as long as a turn has taken the server must pass before the next.
	turnShare = 5
	// mostTurns at once leaves some of a pool's few connections to other requests.
	mostTurns = fewWorking - 2
	// turnCatchUp is how far turns may make up for a timer that fired late.
	turnCatchUp = 4 * turnGap
	// usualTurn is the most that a turn counts for, unless its poll's last took as long. An election holds a turn for seconds, at no cost to the server.
	usualTurn = 100 * time.Millisecond
	// rarestTurn is the longest that a poll waits for one.
	rarestTurn = 30 * time.Second
)

// ErrTooManyPolls ends a poll that would see changes too late.
var ErrTooManyPolls = route.Permanent(fmt.Errorf("%w: too many polls for the server's limit on connections: each would be answered less often than every %v; "+
	"raise its limits.http_max_conns_per_client, and httpapi.Config.MaxConns if that is set", rpc.ErrUnavailable, rarestTurn))

// Turn is one that a poll has had.
type Turn struct {
	at   time.Time
	took time.Duration
}

// turns paces those of one server.
type turns struct {
	next     time.Time
	underWay int

	setbackAt time.Time // when a turn last failed or was held up, which is not for want of room
}

// grantTurns moves the polls whose turn has come to the end of the other requests. It reports whether there were any.
func (p *Pool) grantTurns(now time.Time) (granted bool) {
	s := p.server
	for t := &s.turns; len(p.polls) > 0 && t.underWay < mostTurns; {
		w := p.polls[0]
		at := later(w.at, t.next)
		if p.dialing > 0 { // it is likely to get a place
			at = later(at, w.at.Add(turnEvery))
		}
		switch {
		case now.Before(at):
			s.wakeBy(at, now)
			return granted
		case now.Sub(later(w.at, t.setbackAt)) > rarestTurn:
			p.answer(w, nil, ErrTooManyPolls)
			continue
		}
		p.polls.remove(w)
		p.waiting[Poll]--
		p.waiting[turn]++
		w.Kind, granted = turn, true
		p.work.push(w, now.Add(time.Hour))
		t.next = later(t.next, now.Add(-turnCatchUp)).Add(turnGap)
		if t.underWay++; p.dialing == 0 {
			s.config.Warn()
		}
	}
	return granted
}

// noteEnd puts the next turn off by what this one has cost the server.
func (t *turns) noteEnd(trip *Trip, roundTrip time.Duration, now time.Time) {
	if trip.Err != nil || trip.Reply.StatusCode >= http.StatusInternalServerError {
		t.setbackAt = now
		return
	}
	took, most := max(now.Sub(trip.Start)-roundTrip, 0), max(trip.Turn.took, usualTurn)
	if trip.Turn = (Turn{trip.Start, took}); took > 2*most {
		t.setbackAt = now
	}
	t.next = t.next.Add(max(turnShare*min(took, most)-turnGap, 0))
}
