package route

import (
	"slices"
	"time"

	"github.com/punctual/punctual/retry"
)

// Why the client leaves a server that still works.
const (
	ReasonNoLeader   = "the server knows no leader"
	ReasonBehind     = "the server is behind the leader"
	reasonRebalance  = "spreading the load"
	reasonNotServing = "the server does not serve calls that another does"
	reasonNoCheck    = "the server does not say who leads, and another does"
	reasonReturn     = "the preferred server is well again"
	reasonRemoved    = "the server was removed from the list"
)

// move is a request to leave a server that still works. The new connection is made
// first, and only to a server that knows a leader: during an election, moving
// would send every poll again for nothing.
type move struct {
	from      *Session
	reason    string
	trial     *Trial // if set, it gets the new connection, and decides
	voluntary bool   // nothing is wrong with the server, and it may be picked again
}

// candidates are the targets that are better than staying.
func (m *move) candidates(inDialOrder []target) []target {
	at := slices.IndexFunc(inDialOrder, func(t target) bool { return t.addr == m.from.Addr })
	switch {
	case m.reason == reasonReturn:
		return slices.DeleteFunc(inDialOrder, func(t target) bool { return !t.preferred })
	case at < 0:
		return inDialOrder
	case m.voluntary:
		return inDialOrder[:at]
	default:
		return slices.Delete(inDialOrder, at, at+1)
	}
}

// moveLimit spaces out moves that follow each other closely.
type moveLimit struct {
	inARow int
	next   time.Time
}

// allow counts a move, unless it comes too soon.
func (l *moveLimit) allow(now time.Time, backoff retry.Backoff) bool {
	const forgetAfter = 5 * time.Second
	if now.Before(l.next) {
		return false
	}
	if now.Sub(l.next) > forgetAfter {
		l.inARow = 0
	}
	l.inARow++
	l.next = now.Add(backoff.Pause(l.inARow))
	return true
}

// returnEvery is how often a client that has left its preferred server looks whether that is well again.
const returnEvery = 5 * time.Second

// returnLimit keeps the client off a preferred server that it left for failing calls. Such a
// server names the leader like any other, so only going back can show whether it has recovered.
type returnLimit struct {
	gap  time.Duration
	next time.Time
}

func (l *returnLimit) noteSick(now time.Time) {
	const longest = 5 * time.Minute
	if now.Sub(l.next) > longest {
		l.gap = 0
	}
	l.gap = min(max(2*l.gap, AvoidFor), longest)
	l.next = now.Add(l.gap)
}
