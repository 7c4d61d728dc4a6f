package codec

import (
	"bytes"
	"encoding"
	"errors"
	"reflect"
	"slices"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

// An opaque struct, such as big.Int, exports no field, and has a marshaller to show that it holds data.
// go-msgpack sends each as an empty map. Here only the zero value is, and any other travels as its text.

type textCoder interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

type jsonMarshaler interface{ MarshalJSON() ([]byte, error) }

var (
	errNoText      = errors.New("it exports no field, so it needs MarshalText and UnmarshalText, or their binary forms")
	errInDelegated = errors.New("it exports no field, and would arrive empty from inside a type that go-msgpack encodes")
)

func isOpaque(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !implements[msgpack.Selfer](t) &&
		(implements[encoding.TextMarshaler](t) || implements[encoding.BinaryMarshaler](t) || implements[jsonMarshaler](t)) &&
		!slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

func (e *encoder) opaque(p *plan, v reflect.Value) *fieldError {
	if v.IsZero() {
		e.out = appendMapHeader(e.out, 0)
		return nil
	}
	if e.trial {
		return marshalFailed(p, errInDelegated)
	}
	text, err := marshalText(addressable(v).Addr().Interface())
	if err != nil {
		return marshalFailed(p, err)
	}
	e.out = appendString(e.out, text)
	return nil
}

func marshalText(from any) (text []byte, err error) {
	defer recoverInto(&err)
	if coder, ok := from.(textCoder); ok {
		return coder.MarshalText()
	}
	return nil, errNoText
}

func (d *decoder) opaque(p *plan, v reflect.Value, it item) *fieldError {
	v.SetZero()
	switch {
	case it.family == familyString:
		if err := unmarshalText(v.Addr().Interface(), d.take(it)); err != nil {
			return refused(p, err)
		}
	case it.number > 0:
		return typeMismatch(it.family.String(), p)
	}
	return nil
}

func unmarshalText(into any, text []byte) (err error) {
	defer recoverInto(&err)
	if coder, ok := into.(textCoder); ok {
		return coder.UnmarshalText(bytes.Clone(text)) // it might keep them
	}
	return errNoText
}
