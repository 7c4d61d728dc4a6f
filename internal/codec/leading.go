package codec

import (
	"reflect"
	"slices"
)

// AppendLeading is [Append] that puts the named fields of a struct first.
func AppendLeading[T any](dst []byte, v *T, names []string) ([]byte, error) {
	leads := func(f field) bool { return slices.Contains(names, f.name) }
	p := *planFor(reflect.TypeFor[T]())
	all := p.fields.sorted
	p.fields.sorted = slices.Concat(
		slices.DeleteFunc(slices.Clone(all), func(f field) bool { return !leads(f) }),
		slices.DeleteFunc(slices.Clone(all), leads))
	e := encoder{out: dst}
	if f := e.value(&p, reflect.ValueOf(v).Elem()); f != nil {
		return dst, f
	}
	return e.out, nil
}

// PastLeading returns the length of a map's header and of its first entries that have one of the names.
func PastLeading(value []byte, names []string) int {
	r := reader{bytes: value}
	if r.peek() != familyMap {
		return 0
	}
	for range r.next().number {
		entry := r
		if !slices.Contains(names, string(textOf(entry.skip()))) {
			break
		}
		entry.skip()
		r = entry
	}
	return r.pos
}
