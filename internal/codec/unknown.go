package codec

import (
	"reflect"
	"slices"
)

// A struct keeps what its type does not declare in a []byte field tagged `keep:"unknown"`.
// Those bytes are the struct's own encoding with the declared fields cut out, at every depth.
// Only the name of each element of a list stays, so that it can be found again after an edit.

// nameField tells apart the elements of a list of structs.
const nameField = "Name"

func keepsUnknown(f reflect.StructField) bool {
	return f.Tag.Get("keep") == "unknown" && f.IsExported() && f.Type.Kind() == reflect.Slice && f.Type.Elem() == byteType
}

// fieldsAndUnknown decodes the struct whose map began at start.
func (d *decoder) fieldsAndUnknown(p *plan, v reflect.Value, start, n int) *fieldError {
	if f := d.fields(p, v, n); f != nil {
		return f
	}
	// What only an embedding struct declares is kept too, as the embedded one may be sent alone.
	owner := p.fields.unknown.index[:len(p.fields.unknown.index)-1]
	kept, found := unknownOfStruct(p, d.bytes[start:d.pos], owner, false)
	if !found {
		kept = nil
	}
	if into := p.fields.unknown.in(v, found); into.IsValid() {
		into.SetBytes(kept)
	}
	return nil
}

// unknownOfStruct cuts from value the fields of p whose index starts with owner.
// It reports whether anything unknown was found.
func unknownOfStruct(p *plan, value []byte, owner []int, keepName bool) (_ []byte, found bool) {
	var body []byte
	n := 0
	for _, e := range sortedEntries(value) {
		switch f := e.fieldOf(p); {
		case f == nil || len(f.index) <= len(owner) || !slices.Equal(f.index[:len(owner)], owner):
			body, found = appendSorted(append(body, e.key...), e.value), true
		case keepName && f.name == nameField:
			body = append(append(body, e.key...), e.value...)
		default:
			inner, ok := unknownOf(f.plan, e.value)
			if !ok {
				continue
			}
			body, found = append(append(body, e.key...), inner...), true
		}
		n++
	}
	return append(appendMapHeader(nil, n), body...), found
}

// unknownOf is unknownOfStruct for the value of a declared field.
func unknownOf(p *plan, value []byte) (kept []byte, found bool) {
	if s := innerStruct(p); s != nil && familyOf(value) == familyMap {
		return unknownOfStruct(s, value, nil, false)
	}
	s := namedElement(p)
	if s == nil {
		return nil, false
	}
	list := elements(value)
	kept = appendArrayHeader(nil, len(list))
	for _, element := range list {
		inner, ok := unknownOfStruct(s, element, nil, true)
		kept, found = append(kept, inner...), found || ok
	}
	return kept, found
}

// appendSorted copies value with its maps in order. Servers send them in any order, and
// two reads of the same data should be equal.
func appendSorted(dst, value []byte) []byte {
	switch familyOf(value) {
	case familyMap:
		entries := sortedEntries(value)
		dst = appendMapHeader(dst, len(entries))
		for _, e := range entries {
			dst = appendSorted(append(dst, e.key...), e.value)
		}
	case familyArray:
		r := reader{bytes: value}
		n := int(r.next().number)
		dst = appendArrayHeader(dst, n)
		for range n {
			dst = appendSorted(dst, r.skip())
		}
	default:
		dst = append(dst, value...)
	}
	return dst
}

// innerStruct returns the struct that p is or points to, unless that has its own coder or keeps
// its own unknown fields.
func innerStruct(p *plan) *plan {
	for p.shape == shapePointer {
		p = p.elem
	}
	if p.shape != shapeStruct || p.coder != coderPlan || p.fields.unknown != nil {
		return nil
	}
	return p
}

// namedElement returns the element of a list of structs that have a name, or else nil.
func namedElement(p *plan) *plan {
	if p.shape != shapeSlice || p.coder != coderPlan {
		return nil
	}
	if s := innerStruct(p.elem); s != nil && *s.fields.slot([]byte(nameField)) != nil {
		return s
	}
	return nil
}
