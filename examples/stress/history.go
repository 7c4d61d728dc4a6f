package main

import (
	"slices"
	"time"

	"github.com/punctual/punctual/rpc"
)

// A history is all that happened in a run, for [check] to judge afterwards.
// Its times count from the start of the run, on the monotonic clock.
type history struct {
	polls      []poll
	writes     []write // the write of value v is writes[v-1]
	faults     []fault
	leaderless []span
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

	// It ended with one of these.
	reply      reading
	err        error
	unfinished bool // the run ended first
}

func (p poll) deadline() time.Duration { return p.from + p.wait }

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
)

// A fault's span is the time in which it can catch an attempt: all of a freeze, the instant of a kill.
type fault struct {
	span
	kind   faultKind
	server string
	leader bool
}

// faultExplains reports whether a failed attempt was on a server when a fault hit
// that server or the leader to which it forwards.
func (h *history) faultExplains(server string, attempt span) bool {
	return slices.ContainsFunc(h.faults, func(f fault) bool {
		return f.overlaps(attempt) && (f.leader || f.server == server)
	})
}

func (h *history) hadLeader(at time.Duration) bool {
	return !slices.ContainsFunc(h.leaderless, span{at, at}.overlaps)
}
