package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/punctual/punctual/rpc"
)

// The client's defaults, as the contract states them. The simulation leaves the
// client's Config alone, so these are checked too.
const (
	timeout         = 15 * time.Second
	grace           = 15 * time.Second
	slack           = 50 * time.Millisecond
	keepAlive       = 3 * time.Second
	leaderCheck     = time.Second
	longestPause    = time.Second
	dialStagger     = 250 * time.Millisecond
	cancelWithin    = 20 * time.Millisecond
	resetWithin     = 5 * time.Second
	newLeaderWithin = 2 * time.Second
	rebalance       = 5 * time.Minute
	maxAbandoned    = 1024
	longestTrialGap = 10 * time.Second
	silenceLimit    = 2 * time.Second
	proofEvery      = 60 * leaderCheck
	defaultWait     = 5 * time.Minute
	watchInterval   = 100 * time.Millisecond // MinInterval

	// Over HTTP only.
	firstPlaces      = 5               // polls that park with no spares
	waitAfterFailure = 5 * time.Second // the longest that a poll then asks for
	idleFor          = 5 * time.Second // a connection is kept for the next request
	returnEvery      = 5 * time.Second // the client looks whether the first server is well again
)

// moment is a time since the schedule began.
type moment = time.Duration

const never moment = 1 << 60

// schedule is all that one seed decides.
type schedule struct {
	over     transport
	first    int // the server that is listed first, over HTTP
	servers  int
	dialect  rpc.Dialect
	latency  time.Duration
	election time.Duration
	maxWait  time.Duration // the servers' cap
	seeded   bool          // the table is written before any call

	faults  []fault
	changes []moment // writes by other clients
	calls   []callPlan
	acls    bool   // Consul's are on, over HTTP, and only the first agent has a default token
	limit   int    // of each server's connections, over HTTP; 0 for none
	scene   scene  // what it is built to show, if anything
	crowdAt moment // when many polls are made and abandoned; 0 for never
}

type faultKind string

const (
	kill       faultKind = "kill"
	freeze     faultKind = "freeze"
	partition  faultKind = "partition"
	isolate    faultKind = "isolate"
	lag        faultKind = "lag"
	empty      faultKind = "empty"
	denyStale  faultKind = "deny stale"
	unlist     faultKind = "unlist" // SetServers without the target
	loseLeader faultKind = "lose leader"
	disconnect faultKind = "disconnect"
	elect      faultKind = "elect"
	restore    faultKind = "restore"
	rebuild    faultKind = "rebuild"
	failCalls  faultKind = "fail calls"
	hangCalls  faultKind = "hang calls"
	throttle   faultKind = "throttle"
)

var faultKinds = []faultKind{
	kill, kill, kill, freeze, freeze, freeze, partition, partition, partition, isolate, isolate,
	lag, empty, denyStale, unlist, loseLeader, disconnect, disconnect, elect, restore, rebuild,
	failCalls, hangCalls, throttle,
}

// target picks a fault's victim when the fault strikes.
type target int

const (
	inUse target = iota
	theLeader
	anyServer
	allServers
)

type fault struct {
	kind   faultKind
	target target
	pick   int // for anyServer
	at     moment
	lasts  time.Duration
}

func (f fault) end() moment { return f.at + f.lasts }

type callKind string

const (
	poll  callKind = "poll"
	watch callKind = "watch"
	read  callKind = "read"
	write callKind = "write"
)

type callPlan struct {
	kind   callKind
	at     moment
	wait   time.Duration
	stale  bool
	offset int // added to the table's index to make MinQueryIndex

	cancelAfter   time.Duration // 0 for never
	deadlineAfter time.Duration // 0 for none

	// The servers answer the first requests with a refusal that is worth retrying.
	refusals int
	refusal  string
	// The servers answer every request with an error that retrying cannot cure.
	incurable string
	// The write applies, and then loses its reply or fails with this text.
	spoil string
	// The replies have this many more bytes.
	padding int
	// The caller is stopped after its first attempt, until its time is up.
	paused bool
	// Over HTTP, it has a token, or is the ?consistent read of a lock's holder.
	hasToken, holder bool
	// It has the method of the call before it, so that their polls are identical if their indexes are.
	twin bool
}

const (
	rateLimited = "RPC rate limit exceeded"
	noConn      = "failed to get conn: too many open files"
	noLeader    = "No cluster leader"
	lostReply   = "lost reply"
	denied      = "Permission denied"
	noMethod    = "rpc: can't find method Sim.Call"
	invalid     = `Invalid job type: "No cluster leader"`
)

// endless is more refusals than a call has time for.
const endless = 1000

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0x70756e63))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(lo, hi time.Duration) time.Duration {
	return lo + time.Duration(d.Int64N(int64(hi-lo)))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) cluster() schedule {
	return schedule{
		servers:  oneOf(d, 1, 3, 3, 3, 3, 5),
		dialect:  oneOf(d, rpc.Nomad, rpc.Consul),
		latency:  oneOf(d, 0, time.Millisecond, 20*time.Millisecond),
		election: oneOf(d, 500*time.Millisecond, 2*time.Second, 4*time.Second),
		maxWait:  oneOf(d, 0, 0, 0, 8*time.Second),
		seeded:   !d.oneIn(6),
	}
}

func newSchedule(seed uint64) schedule {
	const span = 30 * time.Second // in which calls and faults begin
	d := newDice(seed)
	s := d.cluster()
	if seed%sceneEvery == 3 {
		return d.scene(s, scenes[seed/sceneEvery%uint64(len(scenes))])
	}
	for range d.IntN(6) {
		s.faults = append(s.faults, d.fault(span, faultKinds))
	}
	for range d.IntN(5) {
		s.changes = append(s.changes, d.between(0, span+10*time.Second))
	}
	// Most faults get a change to hide, and a call that has to hear of it.
	for _, f := range s.faults {
		if !d.oneIn(3) {
			s.changes = append(s.changes, f.at+d.between(1, f.lasts+1))
			listener := callPlan{kind: oneOf(d, poll, watch), at: f.at - d.between(0, f.at/2+1), stale: d.oneIn(2)}
			listener.wait = f.at + f.lasts - listener.at + time.Second
			s.calls = append(s.calls, listener)
		}
	}
	if seed%40 == 0 {
		s.crowdAt = d.between(1, span)
	}
	for range 4 + d.IntN(8) {
		s.calls = append(s.calls, d.call(s, span, oneOf(d, poll, poll, poll, poll, poll, watch, read, write, write)))
	}
	return s
}

func (d dice) fault(span time.Duration, kinds []faultKind) fault {
	return fault{
		kind:   oneOf(d, kinds...),
		target: oneOf(d, inUse, inUse, inUse, inUse, theLeader, theLeader, anyServer, anyServer, allServers),
		pick:   d.IntN(60),
		at:     d.between(0, span),
		lasts:  d.between(time.Millisecond, oneOf(d, time.Second, 6*time.Second, 25*time.Second, 25*time.Second)),
	}
}

func (d dice) call(s schedule, span time.Duration, kind callKind) callPlan {
	c := callPlan{kind: kind, at: d.between(0, span), stale: kind != write && d.oneIn(2)}
	switch kind {
	case poll:
		c.wait = d.between(10*time.Millisecond, oneOf(d, time.Second, 10*time.Second, 10*time.Second, 30*time.Second))
		if d.oneIn(100) {
			c.wait = 5 * time.Minute
		}
		c.offset = oneOf(d, 0, 0, 0, 0, 0, 0, 0, 0, -1, 1000)
	case watch:
		c.at /= 4
		c.wait = oneOf(d, 0, 0, 10*time.Second)
		c.offset = oneOf(d, -1000, -1000, 0, 1000)
		return c
	}

	// Faults rarely meet a short call by chance, so aim some calls at them.
	if len(s.faults) > 0 && d.oneIn(2) {
		f := oneOf(d, s.faults...)
		edge := oneOf(d, f.at, f.at, f.at+f.lasts)
		near := d.between(-2*s.latency-time.Millisecond, oneOf(d, time.Millisecond, time.Second, 4*time.Second))
		c.at = max(edge+near-oneOf(d, 0, c.wait), c.at/100)
	}
	switch d.IntN(10) {
	case 0:
		c.cancelAfter = d.between(1, c.wait+2*time.Second)
	case 1:
		c.deadlineAfter = d.between(1, c.wait+2*time.Second)
	}
	switch d.IntN(16) {
	case 0, 1:
		c.refusals, c.refusal = 1+d.IntN(8), oneOf(d, noConn, noLeader)
		if s.dialect == rpc.Consul && d.oneIn(2) {
			c.refusal = rateLimited
		}
		if c.refusal != noLeader && d.oneIn(3) {
			c.refusals = endless
		}
	case 2:
		c.incurable = oneOf(d, denied, noMethod, invalid)
	case 3, 4, 5:
		if kind == write {
			c.spoil = oneOf(d, lostReply, lostReply, "EOF", "leadership lost while committing log", "node is not the leader")
		}
	}
	return c
}

func (s schedule) String() string {
	return fmt.Sprintf("%d %v servers over %s, latency %v, election %v, cap %v", s.servers, s.dialect, s.over, s.latency, s.election, s.maxWait)
}
