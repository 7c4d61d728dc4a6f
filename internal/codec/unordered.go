package codec

import (
	"bytes"
	"hash/maphash"
	"slices"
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

// Sorted returns a copy of what [Append] has written, with the entries of every map in the order of their bytes.
// Append itself leaves a struct's fields in the order of their names, and a custom marshaller's maps as they come.
func Sorted(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	return (&reader{bytes: value}).sorted(nil)
}

func (r *reader) sorted(dst []byte) []byte {
	if !r.atContainer() {
		return append(dst, r.skip()...)
	}
	start := r.pos
	it := r.next()
	dst = append(dst, r.bytes[start:r.pos]...)
	if it.family == familyArray {
		for range it.number {
			dst = r.sorted(dst)
		}
		return dst
	}
	entries := make([][]byte, it.number)
	for i := range entries {
		entries[i] = r.sorted(r.sorted(nil))
	}
	slices.SortFunc(entries, bytes.Compare)
	return append(dst, slices.Concat(entries...)...)
}
