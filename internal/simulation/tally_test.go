package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// leastJudged is the percentage of the polls that a server could answer to which rule 2 must set a time.
const leastJudged = 95

// tally counts what the checks of many schedules have covered.
type tally struct {
	schedules    int
	tested       map[claim]int
	firstDialled map[int]bool // of three servers

	polls  int
	byRule map[int]int // polls that the rule judged

	answerable int
	allowed    []time.Duration // for each of those that rule 2 set a time: how long after a server could answer
}

func newTally() *tally {
	return &tally{tested: map[claim]int{}, firstDialled: map[int]bool{}, byRule: map[int]int{}}
}

func (t *tally) add(h *history, verdicts []verdict) {
	t.schedules++
	if h.servers == 3 && len(h.dials) > 0 {
		t.firstDialled[slices.Index(h.addrs, h.dials[0].server)] = true
		t.tested[randomChoice]++
	}
	for _, v := range verdicts {
		t.tested[v.claim]++
	}
	for _, c := range h.calls {
		if c.kind != poll || h.isSpecial() {
			continue
		}
		t.polls++
		judged, timed := map[int]bool{}, false
		for _, v := range verdicts {
			if v.call == c {
				judged[v.claim.rule], timed = true, timed || v.claim == onTime || v.claim == changeHeard
			}
		}
		for rule := range judged {
			t.byRule[rule]++
		}
		if from := h.answerableFrom(c); from < never {
			if t.answerable++; timed {
				t.allowed = append(t.allowed, min(h.deadlineDue(c), h.changeDue(c))-from)
			}
		}
	}
}

// answerableFrom is the first moment at which some server would have given a poll its answer, had it been asked; or never.
// It allows the client no time at all, and takes an election to be over at once. So it does not depend on what the checks allow.
func (h *history) answerableFrom(c *call) moment {
	if c.incurable != "" {
		return never
	}
	moments := []moment{c.at, c.refusedUntil(), c.deadline()}
	for _, p := range h.phases {
		moments = append(moments, p.since)
	}
	for _, v := range h.versions {
		moments = append(moments, v.since)
	}
	slices.Sort(moments)
	for _, t := range moments {
		if t < max(c.at, c.refusedUntil()) || t >= c.givesUpAt() {
			continue
		}
		p, index := h.phases[h.phaseAt(t)], h.indexAt(t)
		// By itself, a server can give a stale poll only what needs no confirming.
		alone := c.stale && index >= max(c.index, 2) && p.count(func(s health) bool { return s.serves() && !s.denies }) > 0
		if (t >= c.deadline() || index > c.index) && (alone || anyLeader.met(p)) {
			return t
		}
	}
	return never
}

func (h *history) indexAt(t moment) (index uint64) {
	for _, v := range h.versions {
		if v.since <= t {
			index = v.index
		}
	}
	return index
}

// judgedInTime is the percentage of the polls that a server could answer to which rule 2 set a time.
func (t *tally) judgedInTime() float64 { return percent(len(t.allowed), t.answerable) }

func percent(n, of int) float64 { return 100 * float64(n) / float64(max(of, 1)) }

// report says how often each claim was tested, and what share of the polls each rule judged.
func (t *tally) report(over transport) string {
	var out strings.Builder
	for _, rule := range ruleNumbers() {
		fmt.Fprintf(&out, "\nrule %d judged %.1f%% of %d polls", rule, percent(t.byRule[rule], t.polls), t.polls)
		for _, c := range claims {
			if c.rule == rule && c.madeOver(over) {
				fmt.Fprintf(&out, "\n%10d  %s", t.tested[c], c.text)
			}
		}
	}
	fmt.Fprintf(&out, "\nA server could answer %d polls. Rule 2 set a time for %.1f%% of them:", t.answerable, t.judgedInTime())
	for _, limit := range []time.Duration{250 * time.Millisecond, 2 * time.Second, 5 * time.Second, grace} {
		n := count(t.allowed, func(d time.Duration) bool { return d <= limit })
		fmt.Fprintf(&out, "\n%9.1f%%  within %v of when a server could", percent(n, t.answerable), limit)
	}
	return out.String()
}
