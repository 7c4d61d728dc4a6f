package digest

import (
	"bytes"
	"crypto/sha256"
	"slices"
)

// Lasting is a slower [Of] whose result is the same in every process and every release.
func Lasting(value []byte) [sha256.Size]byte {
	r := reader{rest: value}
	return sha256.Sum256(r.sorted(nil))
}

// sorted appends the next value, with the entries of each map in the order of their bytes.
func (r *reader) sorted(dst []byte) []byte {
	from := r.rest
	kind, n := r.head()
	dst = append(dst, from[:len(from)-len(r.rest)]...)
	switch kind {
	case array:
		for range n {
			dst = r.sorted(dst)
		}
	case table:
		entries := make([][]byte, n)
		for i := range entries {
			entries[i] = r.sorted(r.sorted(nil))
		}
		slices.SortFunc(entries, bytes.Compare)
		dst = append(dst, slices.Concat(entries...)...)
	}
	return dst
}
