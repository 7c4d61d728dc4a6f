package codec

import "github.com/punctual/punctual/internal/codec"

var (
	// ErrTooLarge means that a value is past a limit on its length, its depth or
	// the memory that it would decode to.
	ErrTooLarge = codec.ErrTooLarge

	// ErrMalformed means that bytes are not msgpack, or do not fit the type that
	// they were to be decoded into.
	ErrMalformed = codec.ErrMalformed
)

// Append appends the encoding of *v to dst, with each map sorted by its encoded keys. If *v holds a
// channel or a cycle, or a custom marshaller fails or panics, Append returns dst as it was and an
// error that names the field.
func Append[T any](dst []byte, v *T) ([]byte, error) { return codec.Append(dst, v) }

// Decode fills *into from v. It ignores fields that the type does not declare,
// and leaves alone those that v does not hold. The result shares no memory with
// the scanned bytes.
//
// A value that would take too much memory fails with [ErrTooLarge], before any
// of it is allocated. One that does not fit the type fails with [ErrMalformed],
// and may leave *into partly filled. Both errors name the field.
func Decode[T any](v Value, into *T) error { return codec.Decode(v.value, into) }

// A Scanner finds where a value ends, as its bytes arrive. It looks at each
// header once and does not recurse. The zero Scanner is ready to use.
type Scanner struct{ scanner codec.Scanner }

// Scan finds the end of the value that starts at buf[0]. Until the value is
// whole, ok is false: call Scan again with the same bytes and more, in the same
// slice or another, and it resumes where it stopped. After ok or an error, the
// Scanner is ready for a new value.
//
// A value that is longer than maxBytes or nested too deeply fails with
// [ErrTooLarge] as soon as a header proves it. Bytes that are not msgpack fail
// with [ErrMalformed].
func (s *Scanner) Scan(buf []byte, maxBytes int) (v Value, ok bool, err error) {
	v.value, ok, err = s.scanner.Scan(buf, maxBytes)
	return v, ok, err
}

// A Value is one whole msgpack value that has passed a [Scanner]. It refers to
// the scanned bytes, which must not change until it has been decoded.
type Value struct{ value codec.Value }

// Len returns the length of the encoded value in bytes.
func (v Value) Len() int { return v.value.Len() }

// WithMaxDecoded returns v with another limit on the bytes of memory that [Decode] may fill
// from it. With 0 or less it has the default limit: 32 times its length, plus 64 MiB.
func (v Value) WithMaxDecoded(bytes int) Value { return Value{v.value.WithMaxDecoded(bytes)} }
