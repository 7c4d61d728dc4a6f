package misfit

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/query"
)

// Fill sets the part of owner from the top-level fields of body. Call it before body is
// decoded into owner, so that a part that travels under a name of its own has the last word.
func (l *Layout) Fill(body codec.Value, owner any) {
	if l == nil {
		return
	}
	// A field of the same name and another type is the owner's own, and no error.
	switch part := l.part(owner).(type) {
	case *query.Options:
		_ = codec.Decode(body, part)
	case *query.Meta:
		_ = codec.Decode(body, part)
	}
}

// Complete adds the fields of owner's part that its encoding, buf[start:], lacks at the top level.
// It fails if another field has taken the place of one, and says something else.
func (l *Layout) Complete(buf []byte, start int, owner any) ([]byte, error) {
	if l == nil {
		return buf, nil
	}
	return l.complete(buf, start, owner)
}

// complete is apart because its loop moves its arguments to the heap, even if it returns first.
func (l *Layout) complete(buf []byte, start int, owner any) ([]byte, error) {
	top, part := topLevel(scan(buf[start:])), l.part(owner)
	_, isMeta := part.(*query.Meta)
	for field, value := range reflect.ValueOf(part).Elem().Fields() {
		switch sent := top.FieldByName(field.Name); {
		case value.IsZero() && (isMeta || sent.IsNil()): // a handler may fill its own field instead of Meta's
		case sent.IsNil():
			buf = addField(buf, start, field.Name, value.Interface())
		case !same(sent, value) && !l.nested[field.Name]:
			return buf[:start], l.lost(field.Name, part)
		}
	}
	return buf, nil
}

// CheckIndex fails if a reply's Meta.Index may not be the server's, so that a poll could sleep through a change.
func (l *Layout) CheckIndex() error {
	if l == nil || l.received["Index"] || l.nested["Index"] {
		return nil
	}
	return l.lost("Index", &query.Meta{})
}

func (l *Layout) lost(name string, part any) error {
	return fmt.Errorf("in %v, another field called %s, or a tag, keeps %v.%[2]s off the wire: remove or rename it", l.owner, name, reflect.TypeOf(part).Elem())
}

// topLevel returns a struct with the fields of both parts, each nil if the value lacks it.
func topLevel(value codec.Value) reflect.Value {
	var top struct{ MinQueryIndex, MaxQueryTime, AllowStale, Index, LastContact, KnownLeader any }
	_ = codec.Decode(value, &top) // what is not a map has none of them
	return reflect.ValueOf(top)
}

// same compares a decoded number or bool with a field's value, whatever their Go types.
func same(decoded, value reflect.Value) bool {
	got := decoded.Elem()
	return got.IsValid() && got.CanConvert(value.Type()) && got.Convert(value.Type()).Equal(value)
}

// addField adds an entry to the map in buf[start:]. It leaves any other kind of value as it is.
func addField(buf []byte, start int, name string, value any) []byte {
	const fixMap, map16 = 0x80, 0xde
	switch first := buf[start]; {
	case first&0xf0 == fixMap:
		buf = slices.Replace(buf, start, start+1, map16, 0, first&0x0f+1)
	case first == map16:
		binary.BigEndian.PutUint16(buf[start+1:], binary.BigEndian.Uint16(buf[start+1:])+1)
	default:
		return buf
	}
	buf, _ = codec.Append(buf, &name) // a string, a number and a bool cannot fail
	buf, _ = codec.Append(buf, &value)
	return buf
}
