package rpc

import (
	"fmt"
	"reflect"

	"github.com/punctual/punctual/query"
)

// Kind says how a method may be retried.
type Kind int

// The kinds of method, each named after the function that declares it.
const (
	KindWrite Kind = iota
	KindRead
	KindQuery
	KindIdempotent
)

// Method is a method declared by [Query], [Read], [Write] or [Idempotent].
type Method[Req, Reply any] interface {
	// Name is the method's name on the wire, such as "Job.List".
	Name() string
	// Kind says how the method may be retried.
	Kind() Kind
	// declared seals the interface, and lets the compiler infer both types.
	declared(*Req, *Reply)
}

type method[Req, Reply any] struct {
	name string
	kind Kind
}

func (m method[Req, Reply]) Name() string        { return m.name }
func (m method[Req, Reply]) Kind() Kind          { return m.kind }
func (method[Req, Reply]) declared(*Req, *Reply) {} //nolint:unused // it implements Method

// QueryMethod is a [Method] that may block, and so can be watched.
type QueryMethod[Req, Reply any] struct {
	name *string // a struct of one pointer converts to a Method without an allocation
}

// Name is the method's name on the wire.
func (m QueryMethod[Req, Reply]) Name() string {
	if m.name == nil {
		return ""
	}
	return *m.name
}

// Kind is [KindQuery].
func (QueryMethod[Req, Reply]) Kind() Kind { return KindQuery }

func (QueryMethod[Req, Reply]) declared(*Req, *Reply) {} //nolint:unused // it implements Method

// StreamMethod is a method that answers one request with any number of frames.
type StreamMethod[Req, Frame any] struct{ name string }

// Name is the method's name on the wire.
func (m StreamMethod[Req, Frame]) Name() string { return m.name }

// Query declares a method that may block and is safe to repeat.
//
// Like every declaration, it panics on an empty name, and on a type that embeds
// a query part through a pointer, which each attempt's copy would share.
func Query[Req, Reply any, PReq interface {
	*Req
	query.Blocking
}, PReply interface {
	*Reply
	query.Reply
}](name string) QueryMethod[Req, Reply] {
	mustDeclare[Req, Reply](name)
	return QueryMethod[Req, Reply]{&name}
}

// Read declares a method that never blocks and is safe to repeat.
func Read[Req, Reply any, PReq interface {
	*Req
	query.Request
}](name string) Method[Req, Reply] {
	mustDeclare[Req, Reply](name)
	return method[Req, Reply]{name, KindRead}
}

// Write declares a method that changes something. It never blocks, and is retried only if it
// certainly was not applied: see [OutcomeOf].
func Write[Req, Reply any, PReq interface {
	*Req
	query.Request
}](name string) Method[Req, Reply] {
	mustDeclare[Req, Reply](name)
	return method[Req, Reply]{name, KindWrite}
}

// Stream declares a streaming method, such as Nomad's "Event.Stream". It is safe
// to repeat. The Consul dialect has no streams.
func Stream[Req, Frame any, PReq interface {
	*Req
	query.Request
}](name string) StreamMethod[Req, Frame] {
	mustDeclare[Req, Frame](name)
	return StreamMethod[Req, Frame]{name}
}

func mustDeclare[Req, Reply any](name string) {
	if name == "" {
		panic("rpc: a method needs a name")
	}
	for _, t := range []reflect.Type{reflect.TypeFor[Req](), reflect.TypeFor[Reply]()} {
		if part := sharedPart(t); part != nil {
			panic(fmt.Sprintf("rpc: %s: %v embeds %v, which copies would share: embed the struct by value", name, t, part))
		}
	}
}

// sharedPart finds an embedded pointer or interface through which the client would write.
func sharedPart(t reflect.Type) reflect.Type {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if !field.Anonymous {
			continue
		}
		if kind := field.Type.Kind(); (kind == reflect.Pointer || kind == reflect.Interface) && isQueryPart(field.Type) {
			return field.Type
		}
		if part := sharedPart(field.Type); part != nil {
			return part
		}
	}
	return nil
}

func isQueryPart(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[query.Request]()) ||
		t.Implements(reflect.TypeFor[query.Reply]()) ||
		t.Implements(reflect.TypeFor[query.Identified]())
}
