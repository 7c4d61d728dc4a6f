package simulation

import (
	"fmt"
	"time"
)

// claim is one thing that the contract promises, in a form that can be checked.
type claim struct {
	rule int
	text string
	only transport // if it cannot apply to both
}

var claims []claim

// promise declares a claim. A run fails if some claim was never put to the test.
func promise(rule int, text string) claim { return transport("").promise(rule, text) }

// promise declares a claim that is made over this transport only.
func (over transport) promise(rule int, text string) claim {
	claims = append(claims, claim{rule, text, over})
	return claim{rule, text, over}
}

func (c claim) madeOver(over transport) bool { return c.only == "" || c.only == over }

func (c claim) String() string { return fmt.Sprintf("rule %d: %s", c.rule, c.text) }

// checker judges a world that has been run.
type checker struct {
	*world
	tested   map[claim]int
	breaches []string
}

// expect puts a claim to the test. c is the call that it concerns, or nil.
func (k *checker) expect(what claim, c *call, ok bool, format string, args ...any) {
	if !what.madeOver(k.over) {
		return
	}
	k.tested[what]++
	if ok {
		return
	}
	breach := fmt.Sprintf("broken: %v: %s", what, fmt.Sprintf(format, args...))
	if len(k.breaches) == 0 {
		breach += "\n" + k.story(c)
	}
	k.breaches = append(k.breaches, breach)
}

func check(w *world, tested map[claim]int) (breaches []string) {
	k := &checker{world: w, tested: tested}
	for _, c := range w.calls {
		k.checkReplies(c)
		if c.paused {
			k.checkPaused(c)
			continue
		}
		k.checkRetries(c)
		switch c.kind {
		case poll:
			k.checkEnd(c)
			k.checkWaits(c)
			k.checkDeadline(c)
			k.checkOverdue(c)
			k.checkFailover(c)
			k.checkChangeHeard(c)
		case watch:
			k.checkWatch(c)
		case read:
			k.checkEnd(c)
			k.checkTimeout(c)
		case write:
			k.checkEnd(c)
			k.checkTimeout(c)
			k.checkWrite(c)
		}
	}
	k.checkConnections()
	if k.over == overHTTP {
		k.checkHTTPConnections()
	}
	k.checkScene()
	return k.breaches
}

// ready is when c can be expected to have a connection to a good server and to
// be past its planned refusals, if no further fault comes.
func (k *checker) ready(c *call) moment {
	ready := c.at + k.search(k.phases[k.phaseAt(c.at)]) + k.roundTrip()
	if c.refusals == 0 {
		return ready
	}
	if len(c.requests) < c.refusals {
		return never
	}
	last := k.momentOf(c.requests[c.refusals-1].Time)
	return max(ready, last+k.search(k.phases[k.phaseAt(last)])+longestPause+2*k.roundTrip())
}

// quiet reports whether nothing at all went wrong from one moment to another.
func (k *checker) quiet(from, to moment) bool { return k.steady(from, to, flawless) }

// trips is the time for n round trips.
func (k *checker) trips(n int) time.Duration { return time.Duration(n) * k.roundTrip() }
