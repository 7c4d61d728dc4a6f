package codec

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// A field is a struct field that travels, perhaps from an embedded struct.
type field struct {
	name      string // on the wire
	key       []byte // name, encoded
	index     []int  // the path to it, as for reflect.Value.FieldByIndex
	omitEmpty bool
	plan      *plan

	direct     direct
	next       *field   // in sorted order, which is the order in which most peers send them
	shortKey   [16]byte // key, if it fits
	head, mask uint64   // the first 8 bytes of key, or as many as it has
}

// A fieldSet holds the fields of a struct, chosen and named by go-msgpack's rules.
type fieldSet struct {
	sorted   []field  // by name, the order in which they are sent
	first    *field   // of sorted
	table    []*field // by hash of the name, with linear probing; never full
	unusual  bool     // sent as an array, or with keys that are not strings
	embedded uint64   // the total size of the structs embedded by pointer
	unknown  *field   // where the struct keeps what it does not declare, if it does
}

func (drafts planner) fieldsOf(t reflect.Type) fieldSet {
	var s fieldSet
	var omitAll bool
	if f, ok := t.FieldByName("_struct"); ok { // its tag holds options for the whole struct
		_, options := parseTag(f.Tag)
		omitAll = slices.Contains(options, "omitempty")
		s.unusual = slices.ContainsFunc(options, func(o string) bool {
			return o == "toarray" || o == "int" || o == "uint" || o == "float"
		})
	}

	all := s.collect(drafts, []reflect.Type{t}, nil)
	for _, f := range all {
		hidden := slices.ContainsFunc(all, func(g field) bool {
			return g.name == f.name && len(g.index) < len(f.index)
		})
		if !hidden {
			f.omitEmpty = f.omitEmpty || omitAll
			s.sorted = append(s.sorted, f)
		}
	}
	slices.SortFunc(s.sorted, func(a, b field) int { return cmp.Compare(a.name, b.name) })

	s.table = make([]*field, 4<<bits.Len(uint(len(s.sorted))))
	link := &s.first
	for i := range s.sorted {
		f := &s.sorted[i]
		f.direct = directOf(t, f)
		if slot := s.slot([]byte(f.name)); *slot == nil {
			*slot, *link, link = f, f, &f.next
		}
		copy(f.shortKey[:], f.key)
		for at, b := range f.key[:min(len(f.key), 8)] {
			f.head, f.mask = f.head|uint64(b)<<(8*at), f.mask|0xff<<(8*at)
		}
	}
	return s
}

// collect lists the fields of the last struct in chain, which is embedded in
// those before it and found at index.
func (s *fieldSet) collect(drafts planner, chain []reflect.Type, index []int) []field {
	var fields []field
	for f := range chain[len(chain)-1].Fields() {
		if keepsUnknown(f) {
			s.unknown = &field{name: f.Name, index: slices.Concat(index, f.Index)}
			continue
		}
		name, options := parseTag(f.Tag)
		if name == "-" && len(options) == 0 || neverSent(f.Type.Kind()) {
			continue
		}
		path := slices.Concat(index, f.Index)

		if inner := pointee(f.Type); f.Anonymous && name == "" && inner != nil && inner.Kind() == reflect.Struct && shapeOf(inner) != shapeText {
			byPointer := inner != f.Type
			if byPointer && !f.IsExported() || slices.Contains(chain, inner) {
				continue
			}
			if byPointer {
				s.embedded += uint64(inner.Size())
			}
			fields = append(fields, s.collect(drafts, append(slices.Clip(chain), inner), path)...)
		} else if f.IsExported() {
			name = cmp.Or(name, f.Name)
			fields = append(fields, field{
				name:      name,
				key:       appendString(nil, name),
				index:     path,
				omitEmpty: slices.Contains(options, "omitempty"),
				plan:      drafts.plan(f.Type),
			})
		}
	}
	return fields
}

func parseTag(tag reflect.StructTag) (name string, options []string) {
	parts := strings.Split(cmp.Or(tag.Get("codec"), tag.Get("json")), ",")
	return parts[0], parts[1:]
}

func neverSent(k reflect.Kind) bool {
	return k == reflect.Func || k == reflect.Complex64 || k == reflect.Complex128 || k == reflect.UnsafePointer
}

// slot returns the place in the table that holds the field with that name, or
// the empty place where it belongs. Three bytes of a name hash well enough, and
// in a fraction of the time that a Go map takes.
func (s *fieldSet) slot(name []byte) **field {
	h := uint(len(name))
	if h > 0 {
		h += 31*uint(name[0]) + 17*uint(name[h/2]) + 7*uint(name[h-1])
	}
	for ; ; h++ {
		slot := &s.table[h&uint(len(s.table)-1)]
		if *slot == nil || (*slot).name == string(name) {
			return slot
		}
	}
}

// appendKey moves a fixed number of bytes where it can, which takes no call.
func (f *field) appendKey(dst []byte) []byte {
	if len(f.key) > len(f.shortKey) || cap(dst)-len(dst) < len(f.shortKey) {
		return append(dst, f.key...)
	}
	*(*[16]byte)(dst[len(dst):cap(dst)]) = f.shortKey
	return dst[:len(dst)+len(f.key)]
}

// opens reports whether b starts with the field's key. It may miss one at the very end of a value.
func (f *field) opens(b []byte) bool {
	n := len(f.key)
	if len(b) < max(n, 8) || binary.LittleEndian.Uint64(b)&f.mask != f.head {
		return false
	}
	if n > 16 {
		return string(b[:n]) == string(f.key)
	}
	return n <= 8 || binary.LittleEndian.Uint64(b[n-8:]) == binary.LittleEndian.Uint64(f.key[n-8:])
}

// in returns the field's value in the struct v. If a nil embedded pointer is in
// the way, it fills that when asked to, and otherwise returns the zero Value.
func (f *field) in(v reflect.Value, fill bool) reflect.Value {
	v = v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				if !fill {
					return reflect.Value{}
				}
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}
