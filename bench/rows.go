package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
)

// row is one line of the comparison. Rows with the same trial share its rounds.
type row struct {
	name, title string
	trial       trial
	figure      func(sample) float64
	target      target
}

func comparisonRows(s *settings) []row {
	own, mixed := []string{contender.Punctual}, []string{contender.Mixed}
	both := []string{contender.Mixed, contender.Punctual}
	rows := []row{
		{"cpu", "client CPU per call, 64 callers (µs)", trial{callers: 64}, cpuPerCall,
			target{judged: mixed, ratio: 0.7, beatsOthers: true}},
		{"parallel", "calls a second, 64 callers", trial{callers: 64}, callsPerSecond,
			target{judged: own, ratio: 1.4, more: true, beatsOthers: true}},
		{"serial", "calls a second, 1 caller", trial{callers: 1}, callsPerSecond,
			target{judged: own, ratio: 1.1, more: true, beatsOthers: true}},
	}
	for _, polls := range s.pollCounts(10_000) {
		rows = append(rows, row{"memory", fmt.Sprintf("client memory per poll, %s parked (KiB)", count(polls)), trial{polls: polls}, kibPerPoll,
			target{judged: both, ratio: 0.6, beatsOthers: true}})
	}
	return append(rows, row{"list", fmt.Sprintf("replies of %s rows a second", count(s.listRows)), trial{callers: 1, listRows: s.listRows}, callsPerSecond,
		target{judged: both, ratio: 1, more: true}})
}

func smallCallRows(s *settings) []row {
	return slices.DeleteFunc(comparisonRows(s), func(r row) bool { return r.trial.listRows > 0 })
}

func rowNames() (names []string) {
	for _, r := range comparisonRows(new(settings)) {
		names = append(names, r.name)
	}
	return names
}

func cpuPerCall(s sample) float64 {
	return float64(s.CPU) / float64(time.Microsecond) / float64(s.Calls)
}

func callsPerSecond(s sample) float64 { return float64(s.Calls) / s.Elapsed.Seconds() }

func kibPerPoll(s sample) float64 { return s.bytesPerPoll / 1024 }

func wakeUpMilliseconds(s sample) float64 { return milliseconds(s.wakeUp) }
