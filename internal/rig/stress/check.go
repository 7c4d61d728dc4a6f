package stress

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/punctual/punctual/rpc"
)

const (
	// inTransit is how long before a poll's deadline a write may be acknowledged
	// and yet be absent from its reply, which was already on its way.
	inTransit = 500 * time.Millisecond
	// examplesOfEach is how many cases of each failure the summary describes.
	examplesOfEach = 3
)

// A checker judges each poll against the writes, and keeps the score.
type checker struct {
	*history
	tolerance time.Duration
	acked     map[int][]write   // for each key, in order of index
	seenAt    map[uint64]uint64 // the index at which each value is known to have been written
	sum       summary
}

// check judges a run. It does no I/O and reads no clock.
func check(h *history, s settings) summary {
	c := checker{history: h, tolerance: s.tolerance, acked: map[int][]write{}, seenAt: map[uint64]uint64{}, sum: newSummary(h, s)}
	for i, w := range h.writes {
		c.checkWrite(uint64(i+1), w)
	}
	for _, writes := range c.acked {
		slices.SortFunc(writes, func(a, b write) int { return cmp.Compare(a.index, b.index) })
	}
	for _, p := range h.polls {
		c.checkPoll(p)
	}
	if s.meetsLimit() {
		c.sum.Neighbour = &h.neighbour
	}
	if s.judgesUsage(h.length) {
		c.sum.Usage = compareUsage(h.usage)
	}
	c.sum.conclude(h.aborted)
	return c.sum
}

func (c *checker) checkWrite(value uint64, w write) {
	switch {
	case w.outcome == rpc.Applied:
		c.sum.Writes++
		c.sum.FailoverWrites += count(w.failover)
		c.acked[w.key] = append(c.acked[w.key], w)
		c.seenAt[value] = w.index
	case w.err == nil: // the end of the run cancelled it
	case w.outcome == rpc.Unknown:
		c.sum.UnknownWrites++
	default:
		c.sum.fail(&c.sum.Errors, fmt.Sprintf("error: the write at %v: %v", round(w.from), w.err))
	}
}

func (c *checker) checkPoll(p poll) {
	fail := func(counter *int, what, why string) {
		c.sum.fail(counter, fmt.Sprintf("%s: the poll of key %d from %v to %v, for %v at index %d: %s",
			what, p.key, round(p.from), round(p.to), round(p.wait), p.minIndex, why))
	}
	if !p.unfinished {
		c.sum.Polls++
		c.sum.Changed += count(p.changed())
		c.sum.Interrupted += count(p.interrupted)
	}
	if p.err != nil {
		fail(&c.sum.Errors, "error", p.err.Error())
		return
	}

	// An unfinished poll is judged too, or one that hangs for ever would pass.
	lateness := p.to - p.deadline()
	if p.to-max(p.deadline(), p.excusedTo()) > c.tolerance {
		fail(&c.sum.Late, "late", fmt.Sprintf("%v past its deadline", round(lateness)))
	}
	if why := c.whyMissed(p); why != "" {
		fail(&c.sum.Missed, "missed", why)
	}
	if p.unfinished {
		return
	}
	if why := c.whyWrong(p); why != "" {
		fail(&c.sum.Wrong, "wrong", why)
	}

	switch {
	case p.changed():
		if w, ok := c.firstAfter(p.key, p.minIndex); ok && p.from < w.to && w.index <= p.reply.index {
			c.sum.addDelivery(max(p.to-w.to, 0), w.failover) // a poll can hear before the writer does
		}
	case lateness < 0:
		fail(&c.sum.Early, "early", "nothing had changed")
	default:
		c.sum.addLateness(lateness, p, c.hadLeader(p.deadline()))
	}
}

// firstAfter returns the key's first acknowledged write above index.
func (c *checker) firstAfter(key int, index uint64) (write, bool) {
	writes := c.acked[key]
	i := sort.Search(len(writes), func(i int) bool { return writes[i].index > index })
	if i == len(writes) {
		return write{}, false
	}
	return writes[i], true
}

// whyMissed finds a change that the poll slept through, or returns "".
func (c *checker) whyMissed(p poll) string {
	if w, ok := c.firstAfter(p.key, p.minIndex); ok {
		limit := c.tolerance
		if w.failover {
			limit = min(limit, failoverHold)
		}
		if slept := p.to - max(p.from, w.to); min(slept, p.to-p.excusedTo()) > limit {
			return fmt.Sprintf("still parked %v after the write at index %d", round(slept), w.index)
		}
	}

	// A changed reply must be current as of the poll's start, and an unchanged one as of its deadline.
	asOf := p.from
	if !p.changed() {
		asOf = max(asOf, min(p.deadline(), p.to)-inTransit)
	}
	if w, ok := c.firstAfter(p.key, p.reply.index); ok && p.answered() && w.to < asOf {
		return fmt.Sprintf("its reply has index %d, but index %d was acknowledged at %v", p.reply.index, w.index, round(w.to))
	}
	return ""
}

// whyWrong says why no order of the writes could have given the reply, or returns "".
func (c *checker) whyWrong(p poll) string {
	got := p.reply
	if got.index < p.minIndex {
		return fmt.Sprintf("the index fell to %d", got.index)
	}
	var writtenAt uint64
	if got.value != 0 {
		if got.value > uint64(len(c.writes)) {
			return fmt.Sprintf("nobody wrote value %d", got.value)
		}
		if _, ok := c.seenAt[got.value]; !ok {
			c.seenAt[got.value] = got.valueIndex // an Unknown write has the index it is first seen at
		}
		writtenAt = c.seenAt[got.value]
		switch w := c.writes[got.value-1]; {
		case w.key != p.key:
			return fmt.Sprintf("value %d belongs to key %d", got.value, w.key)
		case w.from > p.to:
			return fmt.Sprintf("value %d had not been written yet", got.value)
		case w.outcome == rpc.NotApplied:
			return fmt.Sprintf("the write of value %d was reported as not applied", got.value)
		case got.valueIndex != writtenAt:
			return fmt.Sprintf("value %d is at index %d, and also at %d", got.value, writtenAt, got.valueIndex)
		case writtenAt > got.index:
			return fmt.Sprintf("value %d is from index %d, after the reply's %d", got.value, writtenAt, got.index)
		}
	}
	if w, ok := c.firstAfter(p.key, writtenAt); ok && w.index <= got.index {
		return fmt.Sprintf("its reply has index %d and value %d, which index %d had replaced", got.index, got.value, w.index)
	}
	return ""
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func round(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
