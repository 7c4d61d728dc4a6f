package codec

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

const outOfRange = "a number out of range"

// Decode fills *into from v, unless that would take too much memory.
func Decode[T any](v Value, into *T) error {
	if into == nil {
		return errors.New("cannot decode into a nil pointer")
	}
	return decode(v, planFor(reflect.TypeFor[T]()), reflect.ValueOf(into).Elem())
}

func decode(v Value, p *plan, into reflect.Value) error {
	if v.Len() == 0 {
		return fmt.Errorf("%w: no value", ErrMalformed)
	}
	if f := checkSize(v, p); f != nil {
		return f
	}
	d := decoder{reader: reader{bytes: v.bytes}}
	if f := d.value(p, into); f != nil {
		return f
	}
	return nil
}

type decoder struct {
	reader
	block strings.Builder
	spare spareVars

	rows     *rowDecoder // nil unless it makes a snapshot
	unshared bool        // each string gets memory of its own
	halved   bool        // it is within one half of a list
	departed bool        // from the fields that the type declares, or from their order
}

func (d *decoder) value(p *plan, v reflect.Value) *fieldError {
	if d.bytes[d.pos] == nilByte {
		d.pos++
		v.SetZero()
		return nil
	}
	for ; p.shape == shapePointer; p, v = p.elem, v.Elem() {
		if v.IsNil() {
			v.Set(reflect.New(p.elem.typ))
		}
	}
	if p.coder != coderPlan {
		return d.delegate(p, v)
	}
	if p.shape == shapeInterface && p.accepts != 0 {
		return d.untyped(p, v)
	}

	it := d.next()
	if !p.accepts.has(it.family) {
		return typeMismatch(it.family.String(), p)
	}
	switch p.shape {
	case shapeString:
		v.SetString(d.text(d.take(it)))
	case shapeBool:
		if it.number > 1 || it.width > 0 {
			return typeMismatch(it.family.String(), p)
		}
		v.SetBool(it.number == 1)
	case shapeInt:
		n, ok := it.signed()
		if !ok || v.OverflowInt(n) {
			return typeMismatch(outOfRange, p)
		}
		v.SetInt(n)
	case shapeUint:
		n, ok := it.unsigned()
		if !ok || v.OverflowUint(n) {
			return typeMismatch(outOfRange, p)
		}
		v.SetUint(n)
	case shapeFloat:
		n, ok := it.float()
		if !ok || v.OverflowFloat(n) {
			return typeMismatch(outOfRange, p)
		}
		v.SetFloat(n)
	case shapeTime, shapeBinary:
		if err := unmarshalBinary(v.Addr().Interface(), d.take(it)); err != nil {
			return refused(p, err)
		}
	case shapeText:
		return d.opaque(p, v, it)
	case shapeSlice, shapeArray:
		return d.list(p, v, it)
	case shapeMap:
		return d.entries(p, v, int(it.number))
	case shapeStruct:
		if p.fields.unknown != nil {
			return d.fieldsAndUnknown(p, v, d.pos-1-int(it.width), int(it.number))
		}
		return d.fields(p, v, int(it.number))
	}
	return nil
}

func unmarshalBinary(into any, b []byte) (err error) {
	if t, ok := into.(*time.Time); ok {
		return t.UnmarshalBinary(b)
	}
	defer recoverInto(&err)
	return into.(encoding.BinaryUnmarshaler).UnmarshalBinary(bytes.Clone(b)) // it might keep them
}

func (d *decoder) list(p *plan, v reflect.Value, it item) *fieldError {
	n := int(it.number)
	switch {
	case p.shape == shapeArray:
		if n > v.Len() {
			return typeMismatch(fmt.Sprintf("%d elements", n), p)
		}
	case n == 0:
		v.Set(p.empty)
	case it.family == familyString:
		v.SetBytes(bytes.Clone(d.take(it)))
		return nil
	default:
		v.SetZero()
		v.Grow(n)
		v.SetLen(n)
		if d.rows != nil {
			if list, ok := d.rows.topListAt(d.pos); ok {
				return d.topRows(p, v, list)
			}
		}
	}

	if it.family == familyString {
		copy(v.Bytes(), d.take(it))
		return nil
	}
	if d.isWorthHalving(p, n) {
		return d.halves(p, v, n)
	}
	return d.elements(p, v, 0, n)
}

func (d *decoder) elements(p *plan, v reflect.Value, from, to int) *fieldError {
	for i := from; i < to; i++ {
		if f := d.value(p.elem, v.Index(i)); f != nil {
			return f.atIndex(i)
		}
	}
	return nil
}

func (d *decoder) entries(p *plan, v reflect.Value, n int) *fieldError {
	if v.IsNil() {
		v.Set(reflect.MakeMapWithSize(p.typ, n))
	}
	if n == 0 {
		return nil
	}
	vars := d.spare.take(p)
	key, elem := vars.key, vars.elem
	for range n {
		key.SetZero()
		elem.SetZero()
		if d.peek() == familyNil {
			return typeMismatch("nil", p.key).inKey()
		}
		if f := d.value(p.key, key); f != nil {
			return f.inKey()
		}
		if p.key.shape != shapeString && !key.Comparable() {
			return typeMismatch("an array or a map", p.key).inKey()
		}
		if f := d.value(p.elem, elem); f != nil {
			return f.atKey(key)
		}
		v.SetMapIndex(key, elem)
	}
	d.spare.put(vars)
	return nil
}

func (d *decoder) fields(p *plan, v reflect.Value, n int) *fieldError {
	expected, base := p.fields.first, addressOf(v)
	for range n {
		field := expected
		if field != nil && field.opens(d.bytes[d.pos:]) {
			d.pos += len(field.key)
		} else {
			key := d.next()
			if key.family != familyString {
				return typeMismatch(key.family.String()+" as a key", p)
			}
			field = *p.fields.slot(d.take(key))
			if d.departed = d.departed || field == nil || field != expected; field == nil {
				d.skip()
				continue
			}
		}
		expected = field.next
		if field.direct.shape != shapeUnsupported && d.directField(field.direct, base) {
			continue
		}
		fv := field.in(v, d.bytes[d.pos] != nilByte)
		if !fv.IsValid() {
			d.skip()
		} else if f := d.value(field.plan, fv); f != nil {
			return f.inField(field.name)
		}
	}
	d.departed = d.departed || expected != nil
	return nil
}

// untyped fills an empty interface, with the types that go-msgpack would choose.
func (d *decoder) untyped(p *plan, v reflect.Value) *fieldError {
	switch d.peek() {
	case familyArray:
		return d.boxed(p.asSlice, v)
	case familyMap:
		return d.boxed(p.asMap, v)
	case familyExt:
		v.SetZero() // or go-msgpack would decode into what it holds
		return d.delegate(p, v)
	}
	var scalar any
	switch it := d.next(); {
	case it.family == familyString:
		scalar = string(d.take(it))
	case it.family == familyBool:
		scalar = it.number == 1
	case it.family == familyFloat:
		scalar, _ = it.float()
	case it.family == familyUint && it.width > 0:
		scalar = it.number
	default:
		scalar, _ = it.signed()
	}
	v.Set(reflect.ValueOf(scalar))
	return nil
}

func (d *decoder) boxed(p *plan, box reflect.Value) *fieldError {
	v := reflect.New(p.typ).Elem()
	f := d.value(p, v)
	box.Set(v)
	return f
}

// delegate has go-msgpack decode the next value.
func (d *decoder) delegate(p *plan, v reflect.Value) *fieldError {
	if err := libraryDecode(d.skip(), v.Addr().Interface()); err != nil {
		return refused(p, err)
	}
	return nil
}
