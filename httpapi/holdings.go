package httpapi

import (
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/punctual/punctual/rpc"
)

// maxHoldings bounds the locks that are remembered. One whose session expires unseen is never released.
const maxHoldings = 1024

// holdings is the locks in Consul's KV store that may be held through a transport. A read
// of such a key may be how its holder learns of a loss (rule 20).
type holdings struct {
	mu      sync.Mutex
	locks   map[lockChange]holding
	tooMany bool // some were not remembered, so any key may be held
}

type holding struct {
	acquiring int // requests under way
	held      bool
}

// mayInclude reports whether any of the keys may be held.
func (h *holdings) mayInclude(reads []keys) bool {
	if len(reads) == 0 {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for lock := range h.locks {
		if slices.ContainsFunc(reads, func(read keys) bool { return read.mayCover(lock.keys) }) {
			return true
		}
	}
	return h.tooMany
}

// begin counts a request's locks as held before it is sent, since another goroutine may hear of them first. End must follow.
func (h *holdings) begin(changes []lockChange) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, change := range changes {
		lock, known := h.locks[change]
		switch {
		case !change.acquires:
		case !known && len(h.locks) >= maxHoldings:
			h.tooMany = true
		default:
			lock.acquiring++
			h.locks[change] = lock
		}
	}
}

// end takes a change in doubt for made if it acquires, and for not made if it frees.
func (h *holdings) end(changes []lockChange, outcome rpc.Outcome) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, change := range changes {
		if lock, known := h.locks[change]; known {
			h.locks[change] = holding{max(lock.acquiring-1, 0), lock.held || outcome != rpc.NotApplied}
		}
		for other, lock := range h.locks {
			if outcome == rpc.Applied && change.frees(other) {
				h.locks[other] = holding{acquiring: lock.acquiring}
			}
		}
	}
	maps.DeleteFunc(h.locks, func(_ lockChange, lock holding) bool { return lock == holding{} })
}

// lockOutcome says whether a request's lockChanges were made. Consul refuses a write to a key with
// 200 and "false", and a transaction with 409. It refuses the renewal of a session that has ended with 404.
func (c *call) lockOutcome(err error) rpc.Outcome {
	switch {
	case c.request.renewal && err == nil && c.answer.reply.StatusCode == http.StatusNotFound:
		return rpc.Applied
	case c.request.renewal:
		return rpc.NotApplied
	case err == nil && c.answer.reply.StatusCode == http.StatusOK && preview(c.answer.trip) != "false":
		return rpc.Applied
	case err == nil, c.failedWithAnswer(err) && c.lastFailure.reply.StatusCode < http.StatusInternalServerError:
		return rpc.NotApplied
	default:
		return rpc.OutcomeOf(err)
	}
}
