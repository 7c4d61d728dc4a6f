package server

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/punctual/punctual/internal/codec"
)

const (
	// leastVersioned is the size below which a topic's reply is always sent whole.
	leastVersioned = 1 << 10
	// maxOutlines bounds the versions that one key keeps, so that a busy key leaves room for others.
	maxOutlines = 64
)

// history is what a server remembers of one key's replies, to send differences from them (rule 24).
type history struct {
	lastLength atomic.Int64

	mu       sync.Mutex
	outlines []*outline // the newest last
}

type outline struct {
	kept
	codec.Outline
	digest uint64
	base   int // where the contents began
}

// find returns the outline of the contents with that digest, if it is kept.
func (h *history) find(k *keeper, digest uint64) *outline {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, o := range slices.Backward(h.outlines) {
		if o.digest == digest {
			k.use(&o.kept)
			return o
		}
	}
	return nil
}

func (h *history) newest() *outline {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.outlines) == 0 {
		return new(outline)
	}
	return h.outlines[len(h.outlines)-1]
}

// likelySize is enough for the next reply, as a rule.
func (h *history) likelySize() int { return int(h.lastLength.Load() * 65 / 64) }

// add calls dropped when the outline is.
func (h *history) add(k *keeper, o *outline, keyBytes int, dropped func()) {
	o.drop = func() {
		h.mu.Lock()
		h.outlines = slices.DeleteFunc(h.outlines, func(other *outline) bool { return other == o })
		h.mu.Unlock()
		dropped()
	}
	h.mu.Lock()
	known := slices.ContainsFunc(h.outlines, func(other *outline) bool { return other.digest == o.digest }) // by a call beside this one
	if !known {
		h.outlines = append(h.outlines, o)
	}
	surplus := slices.Clone(h.outlines[:max(0, len(h.outlines)-maxOutlines)])
	h.mu.Unlock()
	if known {
		dropped()
		return
	}
	k.add(&o.kept, keyBytes+o.Size())
	for _, old := range surplus {
		k.remove(&old.kept)
	}
}
