package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// An error names at most this many steps of a path, and this much of a map key.
const (
	maxPathSteps = 16
	maxKeyBytes  = 64
)

// A fieldError is a failure at one place in a value. Its path is built as the error returns
// through each level, so success costs nothing.
type fieldError struct {
	class  error    // ErrTooLarge, ErrMalformed or errEncode
	path   []string // innermost step first
	reason string   // never holds a value
	cause  error    // from a marshaller or go-msgpack, or nil
}

func (f *fieldError) Error() string {
	steps := slices.Clone(f.path)
	slices.Reverse(steps)
	if len(steps) > maxPathSteps {
		steps = slices.Concat(steps[:maxPathSteps-1], []string{".…"}, steps[len(steps)-1:])
	}
	if len(steps) == 0 {
		return fmt.Sprintf("%v: %s", f.class, f.reason)
	}
	return fmt.Sprintf("%v: field %s: %s", f.class, strings.TrimPrefix(strings.Join(steps, ""), "."), f.reason)
}

// Is and As reach the class and the cause. There is no Unwrap, because whatever
// prints a whole chain would print the cause, which may quote a value.
func (f *fieldError) Is(target error) bool { return target == f.class || errors.Is(f.cause, target) }

func (f *fieldError) As(target any) bool { return errors.As(f.cause, target) }

// The functions marked noinline would otherwise widen the encoder's stack frames,
// which a goroutine keeps for as long as it then waits for its reply.

//go:noinline
func (f *fieldError) inField(name string) *fieldError { return f.in("." + name) }

func (f *fieldError) atIndex(i int) *fieldError { return f.in("[" + strconv.Itoa(i) + "]") }

// atName quotes the key, since a peer may have chosen it.
func (f *fieldError) atName(key string) *fieldError {
	if len(key) > maxKeyBytes {
		return f.in("[" + strconv.Quote(key[:maxKeyBytes]) + "…]")
	}
	return f.in("[" + strconv.Quote(key) + "]")
}

func (f *fieldError) atKey(key reflect.Value) *fieldError {
	switch {
	case key.Kind() == reflect.String:
		return f.atName(key.String())
	case key.CanInt():
		return f.in(fmt.Sprintf("[%d]", key.Int()))
	case key.CanUint():
		return f.in(fmt.Sprintf("[%d]", key.Uint()))
	}
	return f.in("[…]")
}

// atEncodedKey is atKey for a key that has not been decoded.
func (f *fieldError) atEncodedKey(key []byte) *fieldError {
	r := reader{bytes: key}
	switch it := r.next(); it.family {
	case familyString:
		return f.atName(string(r.take(it)))
	case familyUint:
		return f.atKey(reflect.ValueOf(it.number))
	case familyInt:
		n, _ := it.signed()
		return f.atKey(reflect.ValueOf(n))
	}
	return f.atKey(reflect.Value{})
}

func (f *fieldError) inKey() *fieldError { return f.in("[key]") }

//go:noinline
func (f *fieldError) in(step string) *fieldError {
	f.path = append(f.path, step)
	return f
}

func typeMismatch(got string, p *plan) *fieldError {
	return &fieldError{class: ErrMalformed, reason: fmt.Sprintf("got %s, want %v", got, p.typ)}
}

// refused leaves the cause out of the text, as it may quote what it was given.
func refused(p *plan, cause error) *fieldError {
	return &fieldError{class: ErrMalformed, reason: fmt.Sprintf("not a valid %v", p.typ), cause: cause}
}

//go:noinline
func unsupported(p *plan) *fieldError {
	return &fieldError{class: errEncode, reason: fmt.Sprintf("type %v is not supported", p.typ)}
}

//go:noinline
func marshalFailed(p *plan, cause error) *fieldError {
	return &fieldError{class: errEncode, reason: fmt.Sprintf("%v: %v", p.typ, cause), cause: cause}
}

//go:noinline
func tooDeep() *fieldError {
	reason := fmt.Sprintf("nested more than %d deep, or a cycle", maxDepth)
	return &fieldError{class: errEncode, reason: reason, cause: ErrTooLarge}
}

type panicError struct{ error }

func (p panicError) Unwrap() error { return p.error }

// Panicked lets package server keep the panic's value from its client.
func (panicError) Panicked() {}

// recoverInto, when deferred, turns a panic in a marshaller into an error.
func recoverInto(err *error) {
	switch v := recover().(type) {
	case nil:
	case error:
		*err = panicError{fmt.Errorf("panic: %w", v)}
	default:
		*err = panicError{fmt.Errorf("panic: %v", v)}
	}
}
