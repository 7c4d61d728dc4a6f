package stress

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"
)

const (
	sampleEvery = 2 * time.Second
	// longRun has enough faults in each fifth that their timing does not move a median.
	longRun = 5 * time.Minute

	// A flat figure may still grow by a tenth, plus these.
	goroutineAllowance = 20
	heapAllowance      = 256 << 10
)

// usage is what the clients' process holds at one moment.
type usage struct{ goroutines, heapBytes int }

// judgesUsage reports whether a run of that length shows a leak. Its first fifth must outlast a poll, since
// until then abandoned calls pile up. In a comparison, the plain clients would be counted too.
func (s settings) judgesUsage(length time.Duration) bool {
	return length >= max(longRun, 5*s.maxWait) && !s.program.Compare
}

func (r *run) sampleUsage(ctx context.Context) {
	for sleep(ctx, sampleEvery) {
		u := r.measureUsage()
		r.record(func(h *history) { h.usage = append(h.usage, u) })
	}
}

// measureUsage leaves out the history, which grows by design.
func (r *run) measureUsage() usage {
	runtime.GC()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	u := usage{runtime.NumGoroutine(), int(live[0].Value.Uint64())}
	r.record(func(h *history) {
		u.heapBytes -= bytesOf(h.polls) + bytesOf(h.writes) + bytesOf(h.faults) + bytesOf(h.leaderless) + bytesOf(h.usage)
	})
	return u
}

func bytesOf[T any](s []T) int { return cap(s) * int(reflect.TypeFor[T]().Size()) }

// A trend is the medians of a figure in the second fifth of a run, and in the last.
type trend struct {
	Early int `json:"early"`
	Late  int `json:"late"`
}

func (t trend) grew(allowance int) bool { return t.Late > t.Early+t.Early/10+allowance }

type usageSummary struct {
	Goroutines trend `json:"goroutines"`
	HeapBytes  trend `json:"heap_bytes"`
}

// compareUsage returns nil if there are too few samples.
func compareUsage(samples []usage) *usageSummary {
	fifth := len(samples) / 5
	if fifth == 0 {
		return nil
	}
	trendOf := func(figure func(usage) int) trend {
		median := func(samples []usage) int {
			sorted := slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return cmp.Compare(figure(a), figure(b)) })
			return figure(sorted[len(sorted)/2])
		}
		return trend{median(samples[fifth : 2*fifth]), median(samples[len(samples)-fifth:])}
	}
	return &usageSummary{
		Goroutines: trendOf(func(u usage) int { return u.goroutines }),
		HeapBytes:  trendOf(func(u usage) int { return u.heapBytes }),
	}
}

func (s *usageSummary) String() string {
	row := func(name string, early, late any) string { return fmt.Sprintf("%-33s %12v %12v\n", name, early, late) }
	return "\n" + row("the clients' process, medians", "second fifth", "last fifth") +
		row("  goroutines", s.Goroutines.Early, s.Goroutines.Late) +
		row("  live heap in KiB", s.HeapBytes.Early>>10, s.HeapBytes.Late>>10)
}
