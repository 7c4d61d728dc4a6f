package codec

import (
	"reflect"
	"time"
	"unsafe"
)

// Most fields are scalars at a fixed offset in their struct. Reaching those by address, and not through
// package reflect, takes a fifth off a long list at each end. No other file of this package uses unsafe.

// A direct field is always sent, and has the layout of a string, bool, int64, uint64 or time.Time.
type direct struct {
	shape  shape // shapeUnsupported for any other field
	offset uintptr
}

func directOf(owner reflect.Type, f *field) (d direct) {
	for _, i := range f.index {
		if owner.Kind() != reflect.Struct { // embedded by pointer
			return direct{}
		}
		d.offset, owner = d.offset+owner.Field(i).Offset, owner.Field(i).Type
	}
	switch s := f.plan.shape; {
	case f.omitEmpty, f.plan.coder != coderPlan:
	case s == shapeString, s == shapeBool, s == shapeTime, (s == shapeInt || s == shapeUint) && owner.Size() == 8:
		d.shape = s
	}
	return d
}

// addressOf returns nil for a struct that is held in an interface.
func addressOf(v reflect.Value) unsafe.Pointer {
	if !v.CanAddr() {
		return nil
	}
	return unsafe.Pointer(v.UnsafeAddr())
}

// directFields writes the first fields of a struct for as long as they are direct, and returns the rest.
func (e *encoder) directFields(fields []field, owner reflect.Value) []field {
	base, out := addressOf(owner), e.out
	for ; base != nil && len(fields) > 0; fields = fields[1:] {
		f := &fields[0]
		switch at := unsafe.Add(base, f.direct.offset); f.direct.shape {
		case shapeString:
			out = appendString(f.appendKey(out), *(*string)(at))
		case shapeInt:
			out = appendInt(f.appendKey(out), *(*int64)(at))
		case shapeUint:
			out = appendUint(f.appendKey(out), *(*uint64)(at))
		case shapeBool:
			out = appendBool(f.appendKey(out), *(*bool)(at))
		case shapeTime:
			var room [16]byte
			if b, err := (*time.Time)(at).AppendBinary(room[:0]); err == nil {
				out = appendString(f.appendKey(out), b)
				continue
			}
			fallthrough // to have the error reported
		default:
			e.out = out
			return fields
		}
	}
	e.out = out
	return fields
}

// directField fills a direct field from a value of its own family. It leaves all else, errors too, to [decoder.value].
func (d *decoder) directField(f direct, base unsafe.Pointer) bool {
	start, at := d.pos, unsafe.Add(base, f.offset)
	switch it := d.next(); {
	case f.shape == shapeString && it.family == familyString:
		*(*string)(at) = d.text(d.take(it))
	case f.shape == shapeUint && it.family == familyUint:
		*(*uint64)(at) = it.number
	case f.shape == shapeInt && it.family == familyInt:
		*(*int64)(at), _ = it.signed()
	case f.shape == shapeBool && it.family == familyBool:
		*(*bool)(at) = it.number == 1
	case f.shape == shapeTime && it.family == familyString && (*time.Time)(at).UnmarshalBinary(d.take(it)) == nil:
	default:
		d.pos = start
		return false
	}
	return true
}
