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

func nameOf(element []byte) string {
	for _, e := range sortedEntries(element) {
		if string(textOf(e.key)) == nameField {
			return string(textOf(e.value))
		}
	}
	return ""
}
