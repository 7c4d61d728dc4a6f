package simulation

import "time"

// scene is a schedule with one grey fault and nothing else wrong, so that its timing can be checked closely.
type scene string

const (
	oneSick      scene = "one sick server"
	allSick      scene = "every server sick"
	slowLink     scene = "a slow link"
	overloaded   scene = "every server silent for a while"
	pausedCall   scene = "a caller that is paused"
	overtaken    scene = "a first attempt that is answered late, while the second hangs"
	parkedOnHang scene = "polls that are parked on a server that hangs calls"
)

var scenes = []scene{oneSick, allSick, slowLink, oneSick, overloaded, pausedCall, overtaken, parkedOnHang}

const (
	sceneEvery = 5       // one schedule in so many is a scene
	bandwidth  = 125_000 // of a throttled link, in bytes a second
)

func (d dice) scene(s schedule, which scene) schedule {
	s.scene, s.seeded, s.servers, s.maxWait = which, true, max(s.servers, 3), 0
	f := fault{kind: oneOf(d, failCalls, hangCalls), target: allServers, at: d.between(time.Second, 5*time.Second), lasts: 40 * time.Second}
	parked := callPlan{kind: poll, wait: 70 * time.Second, stale: true} // its first request outlasts the fault
	during := func(kind callKind) callPlan {
		return callPlan{kind: kind, at: f.at + d.between(1, 10*time.Second), stale: kind != write && d.oneIn(2)}
	}
	s.calls = []callPlan{parked}
	switch which {
	case oneSick, allSick:
		if which == oneSick {
			f.target = inUse
		}
		for range 1 + d.IntN(6) {
			c := during(oneOf(d, read, read, poll, write))
			if c.kind == poll {
				c.wait = d.between(time.Millisecond, 10*time.Second)
			}
			s.calls = append(s.calls, c)
		}
	case slowLink:
		f.kind, f.lasts = throttle, 2*time.Minute
		for range 1 + d.IntN(4) {
			c := during(watch)
			c.at, c.padding = f.at+1, bandwidth*(2+d.IntN(14))
			s.calls = append(s.calls, c)
		}
	case overloaded:
		f.kind, f.lasts = partition, keepAlive+d.between(time.Second, timeout-2*time.Second)
	case overtaken:
		// The servers hold the polls, let them begin their waits late, and then hold every later request.
		f.kind, f.lasts = hangCalls, d.between(500*time.Millisecond, 6*time.Second)
		again := fault{kind: hangCalls, target: allServers, at: f.end() + 100*time.Millisecond, lasts: 25 * time.Second}
		for range 1 + d.IntN(3) {
			s.calls = append(s.calls, callPlan{kind: poll, at: f.at + 1, wait: f.lasts + d.between(200*time.Millisecond, time.Second), stale: d.oneIn(2)})
		}
		if d.oneIn(2) {
			s.changes = []moment{f.end() + d.between(time.Second, time.Second+f.lasts)}
		}
		s.faults, s.calls = []fault{f, again}, s.calls[1:]
		return s
	case parkedOnHang:
		// The first change is the last thing that the server answers. Nothing but polls follows, so no other call shows the fault.
		f.kind, f.target, f.lasts = hangCalls, inUse, 2*proofEvery
		s.changes = []moment{f.at + time.Second, f.at + d.between(3*time.Second, proofEvery+10*time.Second)}
		s.calls = []callPlan{{kind: watch, stale: d.oneIn(2)}}
		for range 1 + d.IntN(2) {
			s.calls = append(s.calls, callPlan{kind: poll, at: f.at + 2*time.Second, wait: defaultWait, stale: d.oneIn(2)})
		}
	case pausedCall:
		for _, kind := range []callKind{read, poll, write} {
			c := during(kind)
			if c.paused, c.refusals, c.refusal = true, 1, noConn; kind == poll {
				c.wait = d.between(time.Second, 10*time.Second)
			}
			s.calls = append(s.calls, c)
		}
		return s
	}
	s.faults = []fault{f}
	return s
}

// withLimit adds more polls than the servers have room for. Every other is given up early, or has twins.
func (d dice) withLimit(s schedule) schedule {
	s.limit, s.crowdAt = 40, 0
	manyLeave := d.oneIn(2) // at once, while others wait for their places
	if manyLeave {
		s.faults, s.calls = nil, nil // the load is judged only while all is well
		s.changes = []moment{2 * time.Second}
	}
	for i := range 40 {
		c := callPlan{kind: poll, at: d.between(0, 10*time.Second), wait: d.between(time.Second, 40*time.Second), stale: d.oneIn(2)}
		if i%4 == 0 {
			c.cancelAfter = d.between(1, c.wait)
		}
		if manyLeave && i%2 == 0 {
			c.at, c.wait, c.cancelAfter = 0, 40*time.Second, 12*time.Second
			c.offset = 1000 // so that the change frees no place
		} else if manyLeave {
			c.wait += 12 * time.Second
		}
		s.calls = append(s.calls, c)
		for twins := 3; i%4 == 1 && twins > 0; twins-- {
			c.twin, c.at, c.wait = true, c.at+d.between(0, 2*time.Second), d.between(time.Second, 40*time.Second)
			s.calls = append(s.calls, c)
		}
	}
	return s
}
