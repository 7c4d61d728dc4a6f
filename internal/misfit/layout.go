package misfit

import (
	"reflect"
	"sync"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/query"
)

// A Layout describes a type whose query.Options or query.Meta does not simply travel as top-level
// fields. It is nil for any other type, and its methods then do nothing.
type Layout struct {
	owner reflect.Type
	part  func(owner any) any // returns a *query.Options or a *query.Meta
	// By the name of a field of the part:
	received map[string]bool // it is filled from the top-level field of that name
	nested   map[string]bool // it reaches a peer that has the same type
}

// Each maps a nil pointer of a type to its *Layout.
var optionsLayouts, metaLayouts sync.Map

// OptionsOf returns the layout of the query.Options in Req.
func OptionsOf[Req any]() *Layout {
	sample := query.Options{MinQueryIndex: 1001, MaxQueryTime: 1002, AllowStale: true}
	return layoutOf[Req](&optionsLayouts, sample, query.Blocking.QueryOptions)
}

// MetaOf returns the layout of the query.Meta in Reply.
func MetaOf[Reply any]() *Layout {
	sample := query.Meta{Index: 1001, LastContact: 1002, KnownLeader: true}
	return layoutOf[Reply](&metaLayouts, sample, query.Reply.QueryMeta)
}

func layoutOf[T, Owner any, Part comparable](known *sync.Map, sample Part, partOf func(Owner) *Part) *Layout {
	l, ok := known.Load((*T)(nil))
	if !ok {
		l, _ = known.LoadOrStore((*T)(nil), examine[T](sample, partOf))
	}
	return l.(*Layout)
}

// examine sends the sample through the codec, which alone knows how fields are chosen and named.
// It leaves alone a T that has no such part, computes it, or cannot be encoded when empty.
func examine[T, Owner any, Part comparable](sample Part, partOf func(Owner) *Part) *Layout {
	part := func(owner any) *Part { return partOf(owner.(Owner)) }
	sent, echoed := new(T), new(T)
	if _, ok := any(sent).(Owner); !ok || !keeps(func() *Part { return part(sent) }, sample) {
		return nil
	}
	wire, err := encode(sent)
	if err != nil {
		return nil
	}
	_ = codec.Decode(wire, echoed) // what it fails to fill does not travel
	top := topLevel(wire)

	l := &Layout{reflect.TypeFor[T](), func(owner any) any { return part(owner) }, map[string]bool{}, map[string]bool{}}
	plain := true
	for field, value := range reflect.ValueOf(sample).Fields() {
		name, filled := field.Name, new(T)
		alone, _ := encode(&map[string]any{name: value.Interface()})
		_ = codec.Decode(alone, filled)
		l.received[name] = reflect.ValueOf(*part(filled)).FieldByName(name).Equal(value)
		l.nested[name] = reflect.ValueOf(*part(echoed)).FieldByName(name).Equal(value)
		plain = plain && l.received[name] && same(top.FieldByName(name), value)
	}
	if plain {
		return nil
	}
	return l
}

// keeps stores the sample in a part, and reports whether it stays there.
func keeps[Part comparable](part func() *Part, sample Part) (ok bool) {
	defer func() { _ = recover() }() // an empty value may have no part to point at
	*part() = sample
	return *part() == sample
}

func encode[T any](v *T) (codec.Value, error) {
	encoded, err := codec.Append(nil, v)
	if err != nil {
		return codec.Value{}, err
	}
	return scan(encoded), nil
}

// scan is for what codec.Append has written, which is one whole value.
func scan(encoded []byte) codec.Value {
	value, _, _ := new(codec.Scanner).Scan(encoded, len(encoded))
	return value
}
