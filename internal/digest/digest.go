// Package digest tells whether two msgpack values have the same contents, without keeping either.
package digest

import (
	"hash/maphash"

	"github.com/punctual/punctual/codec"
)

// seed differs in each process, so a server cannot choose two values with one digest.
var seed = maphash.MakeSeed()

// Of returns the digest of what [codec.Append] has written. The order of a map's entries does not count.
func Of(value []byte) uint64 {
	r := reader{rest: value}
	return r.next()
}

type reader struct {
	rest    []byte
	scanner codec.Scanner
}

// next recurses no deeper than the encoder did.
func (r *reader) next() uint64 {
	from := r.rest
	switch kind, n := r.head(); kind {
	case table:
		return r.entries(n)
	case array:
		return r.elements(n)
	default:
		return maphash.Bytes(seed, from[:len(from)-len(r.rest)])
	}
}

const (
	scalar = iota
	array
	table
)

// head takes a container's header, or the whole of any other value.
func (r *reader) head() (kind, items int) {
	const (
		fixMap, fixArray = 0x80, 0x90
		array16, array32 = 0xdc, 0xdd
		map16, map32     = 0xde, 0xdf
	)
	if len(r.rest) == 0 {
		return scalar, 0
	}
	switch first := r.rest[0]; {
	case first&0xf0 == fixMap:
		return table, r.count(0)
	case first == map16, first == map32:
		return table, r.count(2 << (first - map16))
	case first&0xf0 == fixArray:
		return array, r.count(0)
	case first == array16, first == array32:
		return array, r.count(2 << (first - array16))
	}
	size := len(r.rest) // if it cannot be read, all the rest counts as it is
	if item, ok, _ := r.scanner.Scan(r.rest, size); ok {
		size = item.Len()
	}
	r.rest = r.rest[size:]
	return scalar, 0
}

// count takes a container's header, whose length follows in width bytes or else is in the first.
func (r *reader) count(width int) (n int) {
	end := min(1+width, len(r.rest))
	if width == 0 {
		n = int(r.rest[0] & 0x0f)
	}
	for _, b := range r.rest[1:end] {
		n = n<<8 | int(b)
	}
	r.rest = r.rest[end:]
	return min(n, len(r.rest))
}

func (r *reader) entries(n int) (sum uint64) {
	for range n {
		sum += combine(r.next(), r.next())
	}
	return combine('m', sum)
}

func (r *reader) elements(n int) uint64 {
	sum := uint64('a')
	for range n {
		sum = combine(sum, r.next())
	}
	return sum
}

func combine(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }
