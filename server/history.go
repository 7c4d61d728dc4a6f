package server

import (
	"slices"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/diff"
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
func (h *history) add(k *keeper, o *outline, dropped func()) {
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
	if k.add(&o.kept, o.Size()); tooMany {
		k.remove(&oldest.kept)
	}
}

// encoding is a topic's reply, and its differences from earlier ones. Any number of calls may send it.
type encoding struct {
	made    time.Time
	body    []byte
	version diff.Version // zero if the body is small

	mu          sync.Mutex
	differences map[uint64][]byte // by base; nil where the whole reply is to be sent
	bytes       int               // of those
}

// newEncoding also outlines a new version, which it returns for the history to keep.
func (h *history) newEncoding(k *keeper, body []byte) (*encoding, *outline) {
	e := &encoding{made: time.Now(), body: body}
	if len(body) < leastVersioned {
		return e, nil
	}
	base := codec.PastLeading(body, metaFields)
	e.version, e.differences = diff.VersionOf(body[base:]), map[uint64][]byte{}
	if h.find(k, e.version.Digest) != nil {
		return e, nil
	}
	last := h.newest()
	outlined, runs := codec.Compare(body, last.Outline, last.base)
	e.addDifference(last, runs) // most watches hold the last version
	return e, &outline{Outline: outlined, digest: e.version.Digest, length: len(body), base: base}
}

// differenceFrom returns a body that builds the reply from an earlier one, or nil.
func (e *encoding) differenceFrom(earlier *outline) []byte {
	if earlier == nil || e.differences == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, made := e.differences[earlier.digest]; !made {
		contents := int(e.version.Length)
		runs := []codec.Run{{At: len(e.body) - contents, From: earlier.base, Length: contents}}
		if earlier.digest != e.version.Digest {
			_, runs = codec.Compare(e.body, earlier.Outline, earlier.base)
		}
		e.addDifference(earlier, runs)
	}
	return e.differences[earlier.digest]
}

// addDifference keeps the differences together under three quarters of the reply.
func (e *encoding) addDifference(earlier *outline, runs []codec.Run) {
	e.differences[earlier.digest] = nil
	added := len(e.body)
	for _, run := range runs {
		added -= run.Length
	}
	if room := len(e.body)*3/4 - e.bytes; added < room {
		steps := diff.Make(e.body, runs, earlier.base)
		if body, _ := codec.Append(nil, &steps); len(body) < room { // bytes cannot fail
			e.differences[earlier.digest], e.bytes = body, e.bytes+len(body)
		}
	}
}
