package codec

import (
	"bytes"
	"reflect"
	"slices"
)

// A span is where an entry was written.
type span struct{ start, end int }

// entries writes a map in the order of its encoded keys, so that equal replies have equal bytes.
func (e *encoder) entries(p *plan, v reflect.Value) *fieldError {
	if e.depth++; e.depth > maxDepth {
		return tooDeep()
	}
	n := v.Len()
	e.out = appendMapHeader(e.out, n)
	start, written := len(e.out), slices.Grow(make([]span, 0, 8), n)
	if p.typ == stringMapType {
		m, _ := reflect.TypeAssert[map[string]string](v)
		for key, elem := range m {
			e.makeRoom(start, len(written), n)
			at := len(e.out)
			e.out = appendString(appendString(e.out, key), elem)
			written = append(written, span{at, len(e.out)})
		}
	} else if n > 0 {
		vars := e.spare.take(p)
		key, elem := vars.key, vars.elem
		for it := v.MapRange(); len(written) < n && it.Next(); {
			e.makeRoom(start, len(written), n)
			at := len(e.out)
			key.SetIterKey(it)
			elem.SetIterValue(it)
			if f := e.value(p.key, key); f != nil {
				return f.inKey()
			}
			if f := e.value(p.elem, elem); f != nil {
				return f.atKey(key)
			}
			written = append(written, span{at, len(e.out)})
		}
		e.spare.put(vars)
	}
	e.sort(start, written)
	e.depth--
	return nil
}

// sort puts in order the entries that fill out from start on. It copies them to the room past them, if there is enough.
func (e *encoder) sort(start int, entries []span) {
	out := e.out
	compare := func(a, b span) int { return bytes.Compare(out[a.start:a.end], out[b.start:b.end]) }
	if slices.IsSortedFunc(entries, compare) {
		return
	}
	slices.SortFunc(entries, compare)
	unsorted := out[len(out):]
	unsorted = append(unsorted, out[start:]...)
	e.out = out[:start]
	for _, entry := range entries {
		e.out = append(e.out, unsorted[entry.start-start:entry.end-start]...)
	}
}
