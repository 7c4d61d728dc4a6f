package server

import (
	"slices"
	"sync"

	"github.com/punctual/punctual/internal/codec"
)

const (
	// leastVersioned is the size below which a topic's reply is always sent whole.
	leastVersioned = 1 << 10
	// maxOutlines bounds the versions that one key keeps, so that a busy key leaves room for others.
	maxOutlines = 64
)

// metaFields go first in a topic's reply, and are no part of its contents.
var metaFields = []string{"Index", "KnownLeader", "LastContact"}

// history is what a server remembers of one key's replies, to send differences from them (rule 24).
type history struct {
	mu       sync.Mutex
	outlines []*outline // the newest last
}

type outline struct {
	kept
	codec.Outline
	digest uint64
	length int // of the reply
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
func (h *history) likelySize() int { return h.newest().length * 65 / 64 }

// add calls dropped when the outline is.
func (h *history) add(k *keeper, o *outline, keySize int, dropped func()) {
	o.drop = func() {
		h.mu.Lock()
		h.outlines = slices.DeleteFunc(h.outlines, func(other *outline) bool { return other == o })
		h.mu.Unlock()
		dropped()
	}
	h.mu.Lock()
	h.outlines = append(h.outlines, o)
	oldest, tooMany := h.outlines[0], len(h.outlines) > maxOutlines
	h.mu.Unlock()
	if k.add(&o.kept, keySize+o.Size()); tooMany {
		k.remove(&oldest.kept)
	}
}
