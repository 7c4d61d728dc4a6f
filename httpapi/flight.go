package httpapi

import (
	"time"

	"github.com/punctual/punctual/internal/httpconn"
)

// flight is one request, and the attempts that wait for it. The first of them sends it.
type flight struct {
	key     shareKey
	settled chan struct{} // nil if nobody can join it; closed when the next fields are set

	trip     *httpconn.Trip // nil if it was never sent
	err      error          // why not, if that concerns more than its first attempt
	arrivals uint64         // the transport's count when it was sent
	ownWait  bool           // the server chooses how long it blocks
	giveUpAt time.Time      // under MaxWait

	// The link's mutex guards these.
	attempts int
	released bool
	reread   *flight   // the latest fresh read for its callers
	madeAt   time.Time // of such a read
	afterEnd bool      // it was made after the poll had ended
}

func (f *flight) isShared() bool { return f.settled != nil }

// settle says that the flight has been sent, or never will be.
func (f *flight) settle(trip *httpconn.Trip) {
	if f.trip = trip; f.isShared() {
		close(f.settled)
	}
}

func (f *flight) isSettled() bool {
	select {
	case <-f.settled:
		return true
	default:
		return !f.isShared()
	}
}

func (f *flight) hasEnded() bool { return f.isSettled() && (f.trip == nil || f.trip.Finished()) }

// takesPolls reports whether another poll may join it.
func (f *flight) takesPolls() bool {
	return f != nil && !f.hasEnded() && (!f.isSettled() || f.giveUpAt.IsZero() || time.Now().Before(f.giveUpAt))
}

// answers reports whether f is a read that is fresh enough for a call that was woken.
func (f *flight) answers(woken *wakeup) bool {
	switch {
	case f == nil, f.released && (f.trip == nil || !f.trip.Finished() || f.trip.Err != nil):
		return false
	case woken.at.IsZero():
		return f.afterEnd
	default:
		return !f.madeAt.Before(woken.at)
	}
}

// leaveFlight gives the request up if no other attempt waits for it.
func (a *attempt) leaveFlight() {
	f, l := a.flight, a.link
	if !a.joined && f.trip == nil {
		if f.settle(nil); a.trip != nil {
			a.trip.Release()
		}
	}
	last := true
	if f.isShared() {
		l.mu.Lock()
		f.attempts--
		last = f.attempts == 0 && !f.released
		if f.released = f.released || last; last && l.polls[f.key] == f {
			delete(l.polls, f.key)
		}
		l.mu.Unlock()
	}
	if last && f.trip != nil {
		f.trip.Release()
	}
}
