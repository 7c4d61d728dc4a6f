package httpconn

import (
	"sync"
	"time"

	"github.com/punctual/punctual/internal/census"
	"github.com/punctual/punctual/internal/route"
)

const (
	// firstPlaces is how many polls may park with no sign that there is room.
	firstPlaces = 5
	// spares is how many connections are left to the machine's other programs. To show that they are, they are opened.
	spares = 20
	// fewWorking is how many connections a pool may use for requests that do not block, even if that takes spares.
	fewWorking = 6
	// limitHolds is how long a refusal is believed (rule 23).
	limitHolds = 5 * time.Minute
	// restAfterRefusal is the time for which only a request with no connection to wait for dials again.
	restAfterRefusal = time.Second
	// placesLast is how long places stay proven while they are not all in use.
	placesLast = 5 * time.Second

	// FewestConns is the lowest [Config].MaxConns. It leaves room for the checks, two polls and a few other requests.
	FewestConns = 8
)

// Config is what the servers of one transport share.
type Config struct {
	// MaxConns is the most connections to a server, or 0 to find its limit.
	MaxConns int
	// Warn is called when a poll takes a turn. It runs under the mutex.
	Warn func()
}

// role is what a connection is used for.
type role uint8

const (
	dialing role = iota
	idle
	working // on a request that does not block
	parked  // in a place: on a poll, which may have been abandoned, or on its read
	kept    // for as long as its user likes: checks, streams, a holder's polls; and any that speaks HTTP/2
	closed
)

// Server is all that is known of the connections to one address. It is safe for concurrent use.
type Server struct {
	config Config

	mu        sync.Mutex
	pools     []*Pool
	count     [closed + 1]int // of connections, by role
	abandoned []*Trip         // the oldest first
	closed    bool

	places   int       // polls that may park
	fullAt   time.Time // when all were last in use
	limit    int       // the connections that were open at the last refusal
	refusals int
	limitEnd time.Time // when that is forgotten
	restEnd  time.Time
	faults   route.Gap // how long a limit of this machine's own is believed
	turns    turns

	timer  *time.Timer
	wakeAt time.Time // zero if the timer is not set
}

// NewServer returns a server that has no connection yet.
func NewServer(config Config) *Server {
	return &Server{config: config, places: firstPlaces, faults: route.Gap{First: 2 * time.Second, Longest: limitHolds, ForgetAfter: time.Minute}}
}

// Unused reports whether the server has no pool and no connection, and so may be forgotten.
func (s *Server) Unused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pools) == 0 && s.open() == 0
}

// Close ends the polls that were abandoned, and those that will be. The pools must be closed too.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for len(s.abandoned) > 0 {
		s.dropAbandoned(s.abandoned[0])
	}
}

func (s *Server) open() int {
	return s.count[dialing] + s.count[idle] + s.count[working] + s.count[parked] + s.count[kept]
}

func (s *Server) knowsLimit(now time.Time) bool { return now.Before(s.limitEnd) }

// room is how many more connections may be opened. It is negative if there are too many.
func (s *Server) room(now time.Time) int {
	room := unlimited
	if s.knowsLimit(now) {
		room = s.limit - spares - s.open()
	}
	return min(room, s.roomUnderMaxConns())
}

const unlimited = 1 << 30

func (s *Server) roomUnderMaxConns() int {
	if s.config.MaxConns == 0 {
		return unlimited
	}
	return s.config.MaxConns - s.open()
}

// freePlaces is how many more polls may park without a new sign that there is room.
func (s *Server) freePlaces(now time.Time) int {
	if s.count[parked] < s.places && now.Sub(s.fullAt) > placesLast {
		s.places = max(s.count[parked], firstPlaces)
	}
	places := s.places
	if most := s.config.MaxConns; most > 0 {
		places = most - max(s.count[kept], 2) - min(most/2, fewWorking)
	}
	if s.knowsLimit(now) { // so places are given up as waits end
		places = min(places, max(s.limit-spares-s.count[kept], firstPlaces))
	}
	return places - s.count[parked]
}

// mayLook reports whether spares may be opened. While a limit is known, they must be sure to fit.
func (s *Server) mayLook(now time.Time) bool {
	inUse := s.count[parked] + s.count[kept] + max(s.count[working], fewWorking)
	return s.config.MaxConns == 0 && !now.Before(s.restEnd) && (!s.knowsLimit(now) || inUse+spares < s.limit)
}

// noteRefusal follows the close of a connection that found no room. The count is exact once all the dials
// have ended that were under way, since each of those that is refused too takes one off.
func (s *Server) noteRefusal(refusalsBefore int, holds time.Duration, now time.Time) {
	if refusalsBefore == s.refusals {
		s.refusals++
		s.limit, s.limitEnd = s.open(), now.Add(holds)
	} else {
		s.limit--
	}
	s.restEnd = now.Add(restAfterRefusal)
}

// setRole also forgets a limit when the last connection closes: that may have been a server that was dying.
func (s *Server) setRole(c *Conn, r role) {
	if (c.role == parked || r == parked) && s.count[parked] >= s.places-1 {
		s.fullAt = time.Now()
	}
	s.count[c.role]--
	s.count[r]++
	if c.role = r; r == closed && s.open() == 0 {
		s.limitEnd, s.restEnd = time.Time{}, time.Time{}
	}
}

// wakeBy has the pools served again by then.
func (s *Server) wakeBy(at, now time.Time) {
	if !s.wakeAt.IsZero() && !at.Before(s.wakeAt) {
		return
	}
	if s.wakeAt = at; s.timer == nil {
		s.timer = time.AfterFunc(at.Sub(now), s.wake)
	} else {
		s.timer.Reset(at.Sub(now))
	}
}

func (s *Server) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeAt = time.Time{}
	s.serve(time.Now())
}

// serve does all that can be done for the requests that wait. It follows every change.
func (s *Server) serve(now time.Time) {
	for _, p := range s.pools {
		p.serve(now)
	}
}

// Count is for the proxy's metrics.
func (s *Server) Count() census.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := census.Server{Connections: s.open(), TakingTurns: s.turns.underWay}
	if s.knowsLimit(time.Now()) {
		count.Limit = s.limit
	}
	for _, p := range s.pools {
		count.TakingTurns += len(p.polls)
	}
	return count
}
