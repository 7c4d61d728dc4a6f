package stress

import (
	"slices"
	"time"

	"github.com/punctual/punctual/rpc"
)

// A history is all that happened in a run, for [check] to judge afterwards.
// Its times count from the start of the run, on the monotonic clock.
type history struct {
	polls      []poll
	plainPolls []plainPoll
	neighbour  neighbour
	writes     []write // the write of value v is writes[v-1]
	faults     []fault
	leaderless []span
	usage      []usage
	length     time.Duration
	aborted    error // why the run could not go on, if it could not
}

type span struct{ from, to time.Duration }

func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }

type poll struct {
	span
	key         int
	minIndex    uint64
	wait        time.Duration
	interrupted bool
	heldTo      time.Duration // when a server that hung last had one of its attempts, if one did

	// It ended with one of these.
	reply      reading
	err        error
	unfinished bool // the run ended first
}

func (p poll) deadline() time.Duration { return p.from + p.wait }

// excusedTo is how long a server that hung may keep the poll from its answer. Such a server
// looks like one with no news, until an attempt that does not block has had no reply.
func (p poll) excusedTo() time.Duration { return min(p.heldTo, p.deadline()+silenceLimit) }

func (p poll) answered() bool { return p.err == nil && !p.unfinished }

func (p poll) changed() bool { return p.answered() && p.reply.index > p.minIndex }

type write struct {
	span
	key     int
	outcome rpc.Outcome
	index   uint64 // if it was applied
	err     error
	// failover marks a write that a new leader committed while the old one was frozen.
	failover bool
}

type faultKind string

const (
	kill   faultKind = "kill"
	freeze faultKind = "freeze"
	sick   faultKind = "sick"
)

// A fault's span is the time in which it can catch an attempt: all of a freeze or a sickness, the instant of a kill.
type fault struct {
	span
	kind    faultKind
	server  string
	leader  bool
	symptom symptom // of a sickness
}

// faultExplains reports whether a failed attempt was on a server when a fault hit
// that server or the leader to which it forwards.
func (h *history) faultExplains(server string, attempt span) bool {
	return slices.ContainsFunc(h.faults, func(f fault) bool {
		return f.overlaps(attempt) && (f.leader || f.server == server)
	})
}

// heldTo returns the last moment at which an attempt was on a server that hung, or 0.
func (h *history) heldTo(server string, attempt span) (last time.Duration) {
	for _, f := range h.faults {
		if f.symptom == hangs && f.server == server && f.overlaps(attempt) {
			last = min(f.to, attempt.to)
		}
	}
	return last
}

func (h *history) hadLeader(at time.Duration) bool {
	return !slices.ContainsFunc(h.leaderless, span{at, at}.overlaps)
}
