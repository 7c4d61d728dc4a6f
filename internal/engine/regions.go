package engine

import (
	"sync"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// maxRegions bounds each of the two sets of regions.
const maxRegions = 1024

// RegionState is what is known of a region to which a server has no path.
type RegionState uint8

// The states of a region.
const (
	RegionDown       RegionState = iota // it has answered before
	RegionInQuestion                    // it has not, and only one server has been asked
	RegionUnknown                       // it has not, and another server agrees
)

// regions tells a region that is down from a name that is wrong. A server has no path to either.
type regions struct {
	mu       sync.RWMutex
	answered map[string]struct{}
	unknown  map[string]time.Time // when a second server had no path either, or there was no second one
}

func (r *regions) noteAnswer(name string) {
	if name == "" || r.hasAnswered(name) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answered == nil {
		r.answered = map[string]struct{}{}
	}
	if len(r.answered) < maxRegions {
		r.answered[name] = struct{}{}
	}
}

func (r *regions) hasAnswered(name string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, ok := r.answered[name]
	return ok
}

func (r *regions) noteUnknown(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unknown == nil || len(r.unknown) == maxRegions {
		r.unknown = map[string]time.Time{}
	}
	r.unknown[name] = time.Now()
}

// afterNoPath says what a missing path means. Final is set if no further server can be asked.
// That verdict holds until the next trial is allowed, so that no call has to wait for one.
func (r *regions) afterNoPath(name string, final bool) RegionState {
	if r.hasAnswered(name) {
		return RegionDown
	}
	if final {
		r.noteUnknown(name)
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if at, ok := r.unknown[name]; ok && time.Since(at) < route.LongestTrialGap {
		return RegionUnknown
	}
	return RegionInQuestion
}
