package stress

import (
	"fmt"
	"strings"
	"time"
)

// A summary is the verdict on a run, as text or JSON.
type summary struct {
	Passed   bool     `json:"passed"`
	Reasons  []string `json:"reasons,omitempty"`
	Examples []string `json:"examples,omitempty"`

	Seed        uint64  `json:"seed"`
	DurationMS  float64 `json:"duration_ms"`
	ToleranceMS float64 `json:"tolerance_ms"`

	Kills         int `json:"kills"`
	Freezes       int `json:"freezes"`
	Sicknesses    int `json:"sicknesses,omitempty"`
	Writes        int `json:"writes"`
	UnknownWrites int `json:"unknown_writes"`

	Polls       int `json:"polls"`
	Changed     int `json:"changed"`
	Deadline    int `json:"deadline"`
	Interrupted int `json:"interrupted"`
	Errors      int `json:"errors"`
	Early       int `json:"early"`
	Missed      int `json:"missed"`
	Wrong       int `json:"wrong"`
	Late        int `json:"late"`

	LateP50MS       float64      `json:"late_p50_ms"`
	LateP99MS       float64      `json:"late_p99_ms"`
	LateMaxMS       float64      `json:"late_max_ms"`
	LateInterrupted distribution `json:"late_interrupted"`
	LateHeld        distribution `json:"late_held,omitempty"`
	Delivery        distribution `json:"delivery"`

	// Only a cluster with a leader has these.
	LeaderKills       int          `json:"leader_kills,omitempty"`
	LeaderFreezes     int          `json:"leader_freezes,omitempty"`
	LeaderlessPeriods int          `json:"leaderless_periods,omitempty"`
	LeaderlessMS      float64      `json:"leaderless_ms,omitempty"`
	LateWithLeader    distribution `json:"late_with_leader,omitempty"`
	LateWithoutLeader distribution `json:"late_without_leader,omitempty"`
	FailoverWrites    int          `json:"failover_writes,omitempty"`
	FailoverDelivery  distribution `json:"failover_delivery,omitempty"`

	Neighbour *neighbour    `json:"neighbour,omitempty"`
	Plain     *plainSummary `json:"plain,omitempty"`
	Usage     *usageSummary `json:"usage,omitempty"`

	elects   bool
	p99      time.Duration
	lateness distribution
}

func newSummary(h *history, s settings) summary {
	sum := summary{
		Seed: s.seed, DurationMS: milliseconds(h.length), ToleranceMS: milliseconds(s.tolerance),
		LeaderlessPeriods: len(h.leaderless), elects: s.nomad != "", p99: s.p99,
	}
	for _, f := range h.faults {
		sum.Kills += count(f.kind == kill)
		sum.Freezes += count(f.kind == freeze)
		sum.Sicknesses += count(f.kind == sick)
		sum.LeaderKills += count(f.kind == kill && f.leader)
		sum.LeaderFreezes += count(f.kind == freeze && f.leader)
	}
	for _, gap := range h.leaderless {
		sum.LeaderlessMS += milliseconds(round(gap.to - gap.from))
	}
	return sum
}

// fail counts a failure, and keeps the first few of its kind.
func (s *summary) fail(counter *int, example string) {
	if *counter++; *counter <= examplesOfEach {
		s.Examples = append(s.Examples, example)
	}
}

func (s *summary) addLateness(d time.Duration, p poll, hadLeader bool) {
	s.lateness = append(s.lateness, d)
	if p.heldTo > 0 {
		s.LateHeld = append(s.LateHeld, d)
	}
	if p.interrupted {
		s.LateInterrupted = append(s.LateInterrupted, d)
	}
	if s.elects && hadLeader {
		s.LateWithLeader = append(s.LateWithLeader, d)
	} else if s.elects {
		s.LateWithoutLeader = append(s.LateWithoutLeader, d)
	}
}

func (s *summary) addDelivery(d time.Duration, failover bool) {
	if failover {
		s.FailoverDelivery = append(s.FailoverDelivery, d)
	} else {
		s.Delivery = append(s.Delivery, d)
	}
}

// conclude gives the verdict. A run that proved nothing does not pass.
func (s *summary) conclude(aborted error) {
	s.Deadline = len(s.lateness)
	s.LateP50MS = milliseconds(s.lateness.percentile(50))
	s.LateP99MS = milliseconds(s.lateness.percentile(99))
	s.LateMaxMS = milliseconds(s.lateness.percentile(100))

	failIf := func(failed bool, format string, args ...any) {
		if failed {
			s.Reasons = append(s.Reasons, fmt.Sprintf(format, args...))
		}
	}
	failIf(aborted != nil, "the run was cut short: %v", aborted)
	failIf(s.Errors > 0, "%d failed", s.Errors)
	failIf(s.Early > 0, "%d early", s.Early)
	failIf(s.Missed > 0, "%d missed", s.Missed)
	failIf(s.Wrong > 0, "%d wrong", s.Wrong)
	failIf(s.Late > 0, "%d late", s.Late)
	failIf(s.Changed == 0, "no poll saw a change")
	failIf(len(s.LateInterrupted) == 0, "no interrupted poll ran to its deadline (try a longer -duration or a shorter -max-wait)")
	if s.p99 > 0 {
		p99 := s.LateWithLeader.percentile(99)
		failIf(len(s.LateWithLeader) == 0, "no poll was due while there was a leader")
		failIf(p99 > s.p99, "with a leader, the p99 of lateness is %v, over %v", p99.Round(time.Microsecond), s.p99)
	}
	if s.Neighbour != nil {
		failIf(s.Neighbour.InARow > 1, "a neighbour was refused %d times in a row", s.Neighbour.InARow)
	}
	if s.Usage != nil {
		failIf(s.Usage.Goroutines.grew(goroutineAllowance), "the goroutines grew")
		failIf(s.Usage.HeapBytes.grew(heapAllowance), "the heap grew")
	}
	s.Passed = len(s.Reasons) == 0
}

func (s summary) String() string {
	var b strings.Builder
	printf := func(format string, args ...any) { fmt.Fprintf(&b, format, args...) }
	line := func(name string, n int) { b.WriteString(countRow(name, n)) }

	printf("\nRan for %.1fs with seed %d. Kills: %d. Freezes: %d.\n", s.DurationMS/1000, s.Seed, s.Kills, s.Freezes)
	if s.Sicknesses > 0 {
		printf("Sicknesses: %d.\n", s.Sicknesses)
	}
	if s.elects {
		printf("Leaders killed: %d, frozen: %d. Periods with no leader: %d, %.1fs in all.\n",
			s.LeaderKills, s.LeaderFreezes, s.LeaderlessPeriods, s.LeaderlessMS/1000)
	}
	printf("Writes acknowledged: %d, of unknown outcome: %d.\n\n", s.Writes, s.UnknownWrites)

	line("polls", s.Polls)
	line("  saw a change", s.Changed)
	line("  ran to their deadline", s.Deadline)
	switch {
	case s.Sicknesses > 0:
		line("  were interrupted by a fault", s.Interrupted)
	case s.Freezes > 0:
		line("  were interrupted by a kill or freeze", s.Interrupted)
	default:
		line("  were interrupted by a kill", s.Interrupted)
	}
	line("errors", s.Errors)
	line("early", s.Early)
	line("missed", s.Missed)
	line("wrong", s.Wrong)
	line(fmt.Sprintf("late by more than %gs", s.ToleranceMS/1000), s.Late)
	if s.Neighbour != nil {
		b.WriteString(s.Neighbour.rows())
	}

	b.WriteString(tableHeading("lateness at the deadline"))
	b.WriteString(s.lateness.tableRow("all"))
	b.WriteString(s.LateInterrupted.tableRow("interrupted"))
	if s.Sicknesses > 0 {
		b.WriteString(s.LateHeld.tableRow("held by a server that hung"))
	}
	if s.elects && s.Deadline > 0 {
		b.WriteString(leaderRows(s.LateWithLeader, s.LateWithoutLeader))
	}

	printf("\n%12s %7s %28s\n", "lateness", "all", "interrupted")
	interrupted := s.LateInterrupted.histogram()
	for i, all := range s.lateness.histogram() {
		printf("%12s %s %s\n", bucketName(i), all, strings.TrimRight(interrupted[i], " "))
	}

	b.WriteString(tableHeading("from a write's ack to parked polls"))
	b.WriteString(s.Delivery.tableRow(fmt.Sprintf("ordinary writes (%d)", s.Writes-s.FailoverWrites)))
	if s.LeaderFreezes > 0 {
		b.WriteString(s.FailoverDelivery.tableRow(fmt.Sprintf("with the old leader frozen (%d)", s.FailoverWrites)))
	}

	if s.Plain != nil {
		b.WriteString(s.Plain.String())
	}
	if s.Usage != nil {
		b.WriteString(s.Usage.String())
	}

	printf("\n")
	for _, example := range s.Examples {
		printf("%s\n", example)
	}
	if s.Passed {
		printf("PASS\n")
	} else {
		printf("FAIL: %s\n", strings.Join(s.Reasons, "; "))
	}
	return b.String()
}

func leaderRows(with, without distribution) string {
	share := 100 * float64(len(with)) / float64(max(1, len(with)+len(without)))
	return with.tableRow(fmt.Sprintf("due while there was a leader (%.1f%%)", share)) + without.tableRow("due while there was none")
}

func countRow(name string, n int) string { return fmt.Sprintf("%-38s %7d\n", name, n) }
