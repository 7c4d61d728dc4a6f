package codec

import (
	"bytes"
	"slices"
)

// An entry is a key of a map and its value, both encoded.
type entry struct{ key, value []byte }

func (e entry) fieldOf(p *plan) *field { return *p.fields.slot(textOf(e.key)) }

func familyOf(value []byte) family {
	if len(value) == 0 {
		return familyNil
	}
	return formats[value[0]].family
}

// sortedEntries returns the entries of a map, and nothing for any other value.
func sortedEntries(value []byte) []entry {
	if familyOf(value) != familyMap {
		return nil
	}
	r := reader{bytes: value}
	entries := make([]entry, r.next().number)
	for i := range entries {
		entries[i] = entry{r.skip(), r.skip()}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	return entries
}

// elements returns the elements of an array, and nothing for any other value.
func elements(value []byte) [][]byte {
	if familyOf(value) != familyArray {
		return nil
	}
	r := reader{bytes: value}
	list := make([][]byte, r.next().number)
	for i := range list {
		list[i] = r.skip()
	}
	return list
}

// textOf returns the content of a string, and nothing for any other value.
func textOf(value []byte) []byte {
	if familyOf(value) != familyString {
		return nil
	}
	r := reader{bytes: value}
	return r.take(r.next())
}

// Sorted returns a copy of what [Append] has written, with the entries of every map in the order of their bytes.
// Append itself leaves a struct's fields in the order of their names, and a custom marshaller's maps as they come.
// Stores keep request IDs that are made from its result, so unlike appendSorted it rewrites no header, and must never change.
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
