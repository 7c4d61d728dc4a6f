package codec

import (
	"encoding"
	"errors"
	"reflect"
	"slices"
	"time"
)

const (
	sampleItems = 8  // how many items must be written before the size of the rest is guessed
	maxGrowth   = 32 // the most that a guess multiplies the buffer by, since the first items may be the largest
)

var errEncode = errors.New("cannot encode")

// Append appends the encoding of *v to dst. After an error it returns dst as it was.
func Append[T any](dst []byte, v *T) ([]byte, error) {
	if v == nil {
		return append(dst, nilByte), nil
	}
	e := encoder{out: dst}
	if f := e.value(planFor(reflect.TypeFor[T]()), reflect.ValueOf(v).Elem()); f != nil {
		return dst, f
	}
	return e.out, nil
}

type encoder struct {
	out   []byte
	depth int
	spare spareVars
	trial bool // of a value that go-msgpack will encode

	delegated bool // go-msgpack has written some of out, so its maps may be in any order
}

func (e *encoder) value(p *plan, v reflect.Value) *fieldError {
	for hops := 0; p.shape == shapePointer || p.shape == shapeInterface; hops++ {
		if hops == maxDepth {
			return tooDeep()
		}
		if v = v.Elem(); !v.IsValid() {
			e.out = append(e.out, nilByte)
			return nil
		}
		if p = p.elem; p == nil {
			p = planFor(v.Type())
		}
	}
	if k := v.Kind(); (k == reflect.Slice || k == reflect.Map) && v.IsNil() {
		e.out = append(e.out, nilByte)
		return nil
	}
	if p.coder != coderPlan {
		return e.delegate(p, v)
	}
	switch p.shape {
	case shapeString:
		e.out = appendString(e.out, v.String())
		return nil
	case shapeTime:
		return e.time(p, v)
	case shapeBinary:
		return e.binary(p, v)
	case shapeText:
		return e.opaque(p, v)
	case shapeSlice, shapeArray:
		return e.list(p, v)
	case shapeMap:
		return e.entries(p, v)
	case shapeStruct:
		if p.fields.unknown != nil {
			return e.fieldsAndUnknown(p, v)
		}
		return e.fields(p, v)
	}
	return e.scalar(p, v)
}

func (e *encoder) scalar(p *plan, v reflect.Value) *fieldError {
	switch p.shape {
	case shapeBool:
		e.out = appendBool(e.out, v.Bool())
	case shapeInt:
		e.out = appendInt(e.out, v.Int())
	case shapeUint:
		e.out = appendUint(e.out, v.Uint())
	case shapeFloat:
		e.out = appendFloat(e.out, v.Float(), p.typ.Size())
	default:
		return unsupported(p)
	}
	return nil
}

func (e *encoder) time(p *plan, v reflect.Value) *fieldError {
	t, _ := reflect.TypeAssert[time.Time](v)
	var room [16]byte
	b, err := t.AppendBinary(room[:0])
	if err != nil {
		return marshalFailed(p, err)
	}
	e.out = appendString(e.out, b)
	return nil
}

func (e *encoder) binary(p *plan, v reflect.Value) *fieldError {
	b, err := marshalBinary(addressable(v).Addr().Interface().(encoding.BinaryMarshaler))
	switch {
	case err != nil:
		return marshalFailed(p, err)
	case b == nil:
		e.out = append(e.out, nilByte)
	default:
		e.out = appendString(e.out, b)
	}
	return nil
}

func marshalBinary(m encoding.BinaryMarshaler) (b []byte, err error) {
	defer recoverInto(&err)
	return m.MarshalBinary()
}

func (e *encoder) list(p *plan, v reflect.Value) *fieldError {
	if p.elem.typ == byteType {
		if p.shape == shapeArray {
			v = addressable(v)
		}
		e.out = appendString(e.out, v.Bytes())
		return nil
	}
	if e.depth++; e.depth > maxDepth {
		return tooDeep()
	}
	e.out = appendArrayHeader(e.out, v.Len())
	start, n := len(e.out), v.Len()
	for i := range n {
		e.makeRoom(start, i, n)
		if f := e.value(p.elem, v.Index(i)); f != nil {
			return f.atIndex(i)
		}
	}
	e.depth--
	return nil
}

// makeRoom grows a buffer that is nearly full to the likely size of a list or map of n items, of
// which done have been written from start on. Left to append, a long list is copied five times over.
func (e *encoder) makeRoom(start, done, n int) {
	if done >= sampleItems && cap(e.out)-len(e.out) < len(e.out)/8 {
		e.growFor(float64(len(e.out)-start) / float64(done) * float64(n-done))
	}
}

func (e *encoder) growFor(likely float64) {
	if likely > float64(cap(e.out)-len(e.out)) {
		e.out = slices.Grow(e.out, int(min(likely*9/8, maxGrowth*float64(len(e.out)))))
	}
}

func (e *encoder) fields(p *plan, v reflect.Value) *fieldError {
	if e.depth++; e.depth > maxDepth {
		return tooDeep()
	}
	fields := p.fields.sorted
	start, sent := len(e.out), len(fields)
	e.out = appendMapHeader(e.out, len(fields))
	body := len(e.out)

	for rest := e.directFields(fields, v); len(rest) > 0; rest = e.directFields(rest[1:], v) {
		field := &rest[0]
		fv := field.in(v, false)
		if field.omitEmpty {
			empty, err := isEmpty(fv)
			if err != nil {
				return marshalFailed(field.plan, err).inField(field.name)
			}
			if empty {
				sent--
				continue
			}
		}
		e.out = append(e.out, field.key...)
		if !fv.IsValid() {
			e.out = append(e.out, nilByte)
		} else if f := e.value(field.plan, fv); f != nil {
			return f.inField(field.name)
		}
	}

	if sent < len(fields) { // the right header is no longer than the one written
		e.out = append(appendMapHeader(e.out[:start], sent), e.out[body:]...)
	}
	e.depth--
	return nil
}

// delegate has go-msgpack encode v.
func (e *encoder) delegate(p *plan, v reflect.Value) *fieldError {
	if p.typ == rawType { // go-msgpack refuses it too, but quotes it
		return unsupported(p)
	}
	if p.coder == coderLibrary { // a trial encoding finds channels and cycles, and names the field
		start, plain, within := len(e.out), *p, e.trial
		plain.coder, e.trial = coderPlan, true
		if f := e.value(&plain, v); f != nil {
			return f
		}
		e.out, e.trial = e.out[:start], within
	}
	out, err := libraryAppend(e.out, addressable(v).Addr().Interface())
	if err != nil {
		return marshalFailed(p, err)
	}
	e.out, e.delegated = out, true
	return nil
}

// addressable returns v, or a copy if it is held in an interface.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
