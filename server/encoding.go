package server

import (
	"sync"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/diff"
)

// metaFields go first in a topic's reply, and are no part of its contents.
var metaFields = []string{"Index", "KnownLeader", "LastContact"}

// roomForDifferences is how many bytes all those of one reply may take.
func roomForDifferences(reply int) int { return reply * 3 / 4 }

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
	if h.lastLength.Store(int64(len(body))); len(body) < leastVersioned {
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
	return e, &outline{Outline: outlined, digest: e.version.Digest, base: base}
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

func (e *encoding) addDifference(earlier *outline, runs []codec.Run) {
	e.differences[earlier.digest] = nil
	added := len(e.body)
	for _, run := range runs {
		added -= run.Length
	}
	if room := roomForDifferences(len(e.body)) - e.bytes; added < room {
		steps := diff.Make(e.body, runs, earlier.base)
		if body, _ := codec.Append(nil, &steps); len(body) < room { // bytes cannot fail
			e.differences[earlier.digest], e.bytes = body, e.bytes+len(body)
		}
	}
}
