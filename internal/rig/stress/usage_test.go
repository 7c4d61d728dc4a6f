package stress

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALongRunFailsIfItsUsageGrows(t *testing.T) {
	flat := usage{goroutines: 1300, heapBytes: 8 << 20}
	for name, tc := range map[string]struct {
		at   func(i int) usage
		want []string
	}{
		"flat":              {func(int) usage { return flat }, nil},
		"a slow start":      {func(i int) usage { return usage{min(i*65, 1300), min(i<<19, 8<<20)} }, nil},
		"peaks at the end":  {func(i int) usage { return usage{1300 + 900*count(i > 92), 8 << (20 + count(i > 92))} }, nil},
		"leaked goroutines": {func(i int) usage { return usage{1300 + 4*i, 8 << 20} }, []string{"the goroutines grew"}},
		"leaked memory":     {func(i int) usage { return usage{1300, 8<<20 + i<<15} }, []string{"the heap grew"}},
	} {
		t.Run(name, func(t *testing.T) {
			h, s := soundHistory(), settings{tolerance: time.Second}
			for i := range 100 {
				h.usage = append(h.usage, tc.at(i))
			}

			h.length = longRun
			sum := check(h, s)
			assert.Equal(t, tc.want, sum.Reasons)
			assert.Regexp(t, `goroutines +\d+ +\d+\n +live heap in KiB +\d+ +\d+\n`, sum.String())

			h.length = longRun - time.Second
			assert.NotContains(t, check(h, s).String(), "goroutines", "a short run is not judged")
		})
	}
}

func TestUsageCountsALeakButNotTheHistory(t *testing.T) {
	var r run
	before := r.measureUsage()

	r.history.polls, r.history.writes = make([]poll, 1, 100_000), make([]write, 100_000)
	assert.InDelta(t, before.heapBytes, r.measureUsage().heapBytes, heapAllowance)

	leak, release := make([]byte, 4<<20), make(chan struct{})
	var leaked sync.WaitGroup
	defer leaked.Wait()
	defer close(release)
	for range 100 {
		leaked.Go(func() { <-release })
	}
	after := r.measureUsage()
	runtime.KeepAlive(leak)
	assert.InDelta(t, before.heapBytes+len(leak), after.heapBytes, heapAllowance)
	assert.InDelta(t, before.goroutines+100, after.goroutines, goroutineAllowance)
}
