package codec

import (
	"encoding"
	"reflect"
	"sync"
	"time"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

// A plan is all that this package needs to know about a Go type. It is worked
// out once, and never changes afterwards.
type plan struct {
	typ     reflect.Type
	shape   shape
	accepts familySet
	coder   coder

	key, elem *plan         // of a map, slice, array or pointer
	fields    fieldSet      // of a struct
	empty     reflect.Value // of a slice: one that is empty but not nil

	asSlice, asMap *plan // of an interface: what it holds an array and a map in

	cost  cost
	worst worstCost
}

// A shape is a group of types that are coded alike.
type shape uint8

const (
	shapeUnsupported shape = iota
	shapeBool
	shapeInt
	shapeUint
	shapeFloat
	shapeString
	shapeTime
	shapeBinary // has MarshalBinary and UnmarshalBinary
	shapeText   // a struct that only its marshallers can see into
	shapeSlice
	shapeArray
	shapeMap
	shapeStruct
	shapePointer
	shapeInterface
)

// A coder says whose code handles a type.
type coder uint8

const (
	coderPlan    coder = iota // this package's
	coderLibrary              // go-msgpack's, for its rarer features
	coderSelf                 // the type's own, as a go-msgpack Selfer
)

var (
	byteType      = reflect.TypeFor[byte]()
	timeType      = reflect.TypeFor[time.Time]()
	stringMapType = reflect.TypeFor[map[string]string]()
	anySliceType  = reflect.TypeFor[[]any]()
	anyMapType    = reflect.TypeFor[map[string]any]()
	rawType       = reflect.TypeFor[msgpack.Raw]()
	rawExtType    = reflect.TypeFor[msgpack.RawExt]()
)

type binaryCoder interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// plans maps a reflect.Type to its finished *plan.
var plans sync.Map

func planFor(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	return buildPlans(t)
}

// buildPlans plans t and the types that it holds. These may refer to one
// another, so none is published until all are finished.
func buildPlans(t reflect.Type) *plan {
	drafts := planner{}
	root := drafts.plan(t)
	for _, p := range drafts {
		p.cost = costOf(p)
	}
	for _, p := range drafts {
		p.worst = worstCostOf(p)
	}
	for t, p := range drafts {
		plans.Store(t, p)
	}
	return root
}

// A planner holds unfinished plans.
type planner map[reflect.Type]*plan

func (drafts planner) plan(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	if p, ok := drafts[t]; ok {
		return p
	}
	p := &plan{typ: t, shape: shapeOf(t)}
	p.accepts = acceptedBy(p)
	drafts[t] = p

	switch p.shape {
	case shapeSlice:
		p.elem, p.empty = drafts.plan(t.Elem()), reflect.MakeSlice(t, 0, 0)
		if implements[msgpack.MapBySlice](t) || t == rawType {
			p.coder = coderLibrary
		}
	case shapeArray, shapePointer:
		p.elem = drafts.plan(t.Elem())
	case shapeMap:
		p.key, p.elem = drafts.plan(t.Key()), drafts.plan(t.Elem())
	case shapeStruct:
		p.fields = drafts.fieldsOf(t)
		if p.fields.unusual || implements[msgpack.MissingFielder](t) || t == rawExtType {
			p.coder = coderLibrary
		}
	case shapeInterface:
		p.asSlice, p.asMap = drafts.plan(anySliceType), drafts.plan(anyMapType)
	}
	if implements[msgpack.Selfer](t) {
		p.coder = coderSelf
	}
	return p
}

func shapeOf(t reflect.Type) shape {
	switch {
	case t == timeType:
		return shapeTime
	case implements[binaryCoder](t) && !implements[msgpack.Selfer](t):
		return shapeBinary
	case isOpaque(t):
		return shapeText
	}
	switch t.Kind() {
	case reflect.Bool:
		return shapeBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return shapeInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return shapeUint
	case reflect.Float32, reflect.Float64:
		return shapeFloat
	case reflect.String:
		return shapeString
	case reflect.Slice:
		return shapeSlice
	case reflect.Array:
		return shapeArray
	case reflect.Map:
		return shapeMap
	case reflect.Struct:
		return shapeStruct
	case reflect.Interface:
		return shapeInterface
	case reflect.Pointer:
		if pointee(t) != nil {
			return shapePointer
		}
	}
	return shapeUnsupported
}

// acceptedBy returns the families that p's type can be decoded from, beside nil.
// A pointer leaves that to what it points at.
func acceptedBy(p *plan) familySet {
	switch p.shape {
	case shapeBool:
		return 1<<familyBool | 1<<familyUint
	case shapeInt, shapeUint:
		return 1<<familyInt | 1<<familyUint
	case shapeFloat:
		return 1<<familyInt | 1<<familyUint | 1<<familyFloat
	case shapeString, shapeTime, shapeBinary:
		return 1 << familyString
	case shapeText:
		return 1<<familyString | 1<<familyMap
	case shapeSlice, shapeArray:
		if p.typ.Elem().Kind() == reflect.Uint8 {
			return 1<<familyArray | 1<<familyString
		}
		return 1 << familyArray
	case shapeMap, shapeStruct:
		return 1 << familyMap
	case shapeInterface:
		if p.typ.NumMethod() == 0 {
			return ^familySet(0)
		}
	}
	return 0
}

// implements reports whether t or *t has the methods of I.
func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// pointee returns the type at the end of t's pointers, or nil if they have no
// end, as with type P *P.
func pointee(t reflect.Type) reflect.Type {
	for range maxDepth {
		if t.Kind() != reflect.Pointer {
			return t
		}
		t = t.Elem()
	}
	return nil
}
