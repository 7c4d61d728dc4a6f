package simulation

import (
	"fmt"
	"maps"
	"slices"
)

// rules has one function for each rule of the contract that the simulation checks. Each
// is as strict as the contract's words: what a check allows, a sentence there allows.
var rules = map[int]func(*checker){
	1: deadlineIsFixed, 2: pollIsPunctual, 3: waitLeavesRoomForJitter,
	4: lateAttemptsDoNotBlock, 5: contextEndsCall, 6: failuresAreRetried,
	7: onlyLeaderConfirms, 8: pollIsNeverBlind,
	9: writeIsRetriedOnlyIfNotApplied, 10: unsentBytesAreDiscarded,
	11: oneServerAtATime, 12: onlyFailureRetires, 13: moveRetiresNothing,
	14: serverIsJudgedByWhatItServes, 15: busyLinkIsNotDead, 16: pauseIsNotHeldAgainstServer, 17: overloadIsNotMadeWorse,
	20: doesNoHarm, 21: limitIsKept, 22: identicalPollsShare,
}

// isSpecial marks a schedule in which most calls may use only one agent, or must take turns. Rules 1 to 17 say
// little of when those are answered, so only rule 9 and those from 20 on judge it.
func (s schedule) isSpecial() bool { return s.acls || s.limit > 0 }

// claim is one thing that a rule promises, in a form that can be checked.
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

// verdict is one test of a claim.
type verdict struct {
	claim  claim
	call   *call  // nil if it concerns the client as a whole
	breach string // empty if the claim held
}

// checker judges a history.
type checker struct {
	*history
	verdicts []verdict
}

// expect puts a claim to the test. c is the call that it concerns, or nil.
func (k *checker) expect(what claim, c *call, ok bool, format string, args ...any) {
	if !what.madeOver(k.over) {
		return
	}
	v := verdict{claim: what, call: c}
	if !ok {
		v.breach = fmt.Sprintf("broken: %v: %s", what, fmt.Sprintf(format, args...))
	}
	k.verdicts = append(k.verdicts, v)
}

// check judges a history by every rule.
func check(h *history) []verdict {
	k := &checker{history: h}
	for _, rule := range ruleNumbers() {
		if !h.isSpecial() || rule == 9 || rule >= 20 {
			rules[rule](k)
		}
	}
	return k.verdicts
}

func ruleNumbers() []int { return slices.Sorted(maps.Keys(rules)) }

// breaches lists the claims that were broken, the first with its story.
func (h *history) breaches(verdicts []verdict) (found []string) {
	for _, v := range verdicts {
		switch {
		case v.breach == "":
		case len(found) == 0:
			found = append(found, v.breach+"\n"+h.story(v.call))
		default:
			found = append(found, v.breach)
		}
	}
	return found
}

// each returns the calls of those kinds. It leaves out callers that were paused, to which few figures apply.
func (k *checker) each(kinds ...callKind) []*call {
	return slices.DeleteFunc(slices.Clone(k.calls), func(c *call) bool { return c.paused || !slices.Contains(kinds, c.kind) })
}
