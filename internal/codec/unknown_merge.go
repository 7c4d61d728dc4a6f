package codec

import (
	"bytes"
	"reflect"
)

// fieldsAndUnknown encodes a struct, and puts back what it kept.
//
//go:noinline
func (e *encoder) fieldsAndUnknown(p *plan, v reflect.Value) *fieldError {
	start, from := len(e.out), p.fields.unknown.in(v, false)
	if f := e.fields(p, v); f != nil || !from.IsValid() || from.Len() == 0 {
		return f
	}
	var s Scanner
	kept, _, _ := s.Scan(from.Bytes(), from.Len())
	if kept.Len() != from.Len() || familyOf(kept.bytes) != familyMap {
		return (&fieldError{class: errEncode, reason: "it does not hold what Decode put there"}).inField(p.fields.unknown.name)
	}
	e.out = mergeStruct(e.out[:start], p, bytes.Clone(e.out[start:]), kept.bytes)
	return nil
}

// mergeStruct appends the struct value, with the fields of kept that p does not declare.
func mergeStruct(dst []byte, p *plan, value, kept []byte) []byte {
	entries, inner := sortedEntries(value), map[*field][]byte{}
	declared := len(entries)
	for _, e := range sortedEntries(kept) {
		if f := e.fieldOf(p); f != nil {
			inner[f] = e.value
		} else {
			entries = append(entries, e)
		}
	}
	dst = appendMapHeader(dst, len(entries))
	for _, e := range entries[:declared] {
		f := e.fieldOf(p)
		dst = merge(append(dst, e.key...), f.plan, e.value, inner[f])
	}
	for _, e := range entries[declared:] {
		dst = append(append(dst, e.key...), e.value...)
	}
	return dst
}

// merge is mergeStruct for the value of a declared field. A struct that is now nil stays nil.
func merge(dst []byte, p *plan, value, kept []byte) []byte {
	if s := innerStruct(p); s != nil && familyOf(value) == familyMap {
		return mergeStruct(dst, s, value, kept)
	}
	s := namedElement(p)
	if s == nil || familyOf(value) != familyArray {
		return append(dst, value...)
	}
	byName := map[string][]byte{}
	for _, element := range elements(kept) {
		byName[nameOf(element)] = element
	}
	list := elements(value)
	dst = appendArrayHeader(dst, len(list))
	for _, element := range list {
		dst = merge(dst, s, element, byName[nameOf(element)])
	}
	return dst
}

func nameOf(element []byte) string {
	for _, e := range sortedEntries(element) {
		if string(textOf(e.key)) == nameField {
			return string(textOf(e.value))
		}
	}
	return ""
}
