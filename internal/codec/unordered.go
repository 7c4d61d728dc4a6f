package codec

import (
	"hash/maphash"
)

// seed differs in each process, so a peer cannot choose two values with one hash.
var seed = maphash.MakeSeed()

func hashOf(b []byte) uint64 { return maphash.Bytes(seed, b) }

func combine(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

// unorderedHash passes the next value, and returns a hash to which the order of a map's entries makes no difference.
func (r *reader) unorderedHash() (sum uint64) {
	switch r.peek() {
	case familyMap:
		for range r.next().number {
			sum += r.unorderedEntryHash()
		}
		return combine('m', sum)
	case familyArray:
		for range r.next().number {
			sum = combine(sum, r.unorderedHash())
		}
		return combine('a', sum)
	}
	return hashOf(r.skip())
}

// unorderedEntryHash is unorderedHash for a key and its value.
func (r *reader) unorderedEntryHash() uint64 {
	start := r.pos
	r.skipQuickly()
	if r.atContainer() {
		key := hashOf(r.bytes[start:r.pos])
		return combine(key, r.unorderedHash())
	}
	r.skipQuickly()
	return hashOf(r.bytes[start:r.pos])
}
