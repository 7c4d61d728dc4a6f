package main

import (
	"fmt"

	"github.com/punctual/punctual/bench/internal/contender"
)

// target is what Punctual must reach on one row.
type target struct {
	judged      []string // the contenders that must reach it
	ratio       float64  // to the incumbent
	more        bool     // a greater figure is better
	beatsOthers bool     // they should also be ahead of grpc-go and HTTP
}

func (t target) String() string {
	bound, whom := "≤", "either server"
	if t.more {
		bound = "≥"
	}
	if len(t.judged) == 1 {
		whom = map[string]string{contender.Mixed: "incumbent's server", contender.Punctual: "own server"}[t.judged[0]]
	}
	return fmt.Sprintf("%s %v×, %s", bound, t.ratio, whom)
}

// met judges the medians, which are keyed by contender.
func (t target) met(medians map[string]float64) string {
	return t.against(medians, t.ratio, contender.Incumbent)
}

func (t target) ahead(medians map[string]float64) string {
	if !t.beatsOthers {
		return blank
	}
	return t.against(medians, 1, contender.GRPC, contender.HTTP)
}

// against says "yes" only if every contender in the comparison was measured.
func (t target) against(medians map[string]float64, ratio float64, others ...string) string {
	result := verdict(true)
	for _, name := range t.judged {
		for _, other := range others {
			ours, haveOurs := medians[name]
			theirs, haveTheirs := medians[other]
			switch {
			case !haveOurs || !haveTheirs:
				result = blank
			case t.more && ours < ratio*theirs, !t.more && ours > ratio*theirs:
				return verdict(false)
			}
		}
	}
	return result
}
