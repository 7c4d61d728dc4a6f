package transport

import (
	"io"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/header"
)

const (
	// maxHeaderBytes leaves room for a long error text.
	maxHeaderBytes = 1 << 20
	// keptBytes is the message size up to which yamux keeps a stream's buffer for the next one.
	keptBytes = 16 << 10
)

// reader gathers a stream's bytes into whole msgpack values.
type reader struct {
	buf     *Buffer
	start   int // of the value being gathered
	scanner codec.Scanner
}

// partial reports whether part of a value has arrived.
func (r *reader) partial() bool { return r.buf != nil && r.start < len(r.buf.Bytes) }

func (r *reader) free() {
	if r.buf != nil {
		r.buf.Free()
		r.buf, r.start = nil, 0
	}
}

// Release says that the last value has been decoded, so that its buffer can be reused.
func (s *Stream) Release() {
	if s.in.buf == nil || s.in.partial() {
		return
	}
	if len(s.in.buf.Bytes) > keptBytes {
		s.mux.Shrink()
	}
	s.in.free()
}

// next returns the next value if all of it has arrived. It is valid until the
// stream is read again, released or closed.
func (s *Stream) next(maxBytes int) (value codec.Value, ok bool, err error) {
	if value, ok, err = s.in.scan(maxBytes); ok || err != nil {
		s.stalledAt = 0
		return value, ok, err
	}
	failure := s.failure() // first, so that bytes that came just before it are not missed
	if err := s.pull(); err != nil {
		return value, false, err
	}
	if value, ok, err = s.in.scan(maxBytes); ok || err != nil {
		return value, ok, err
	}
	return value, false, failure
}

// stallsAt is when a value that has begun counts as stalled, if no more of it arrives.
func (s *Stream) stallsAt() time.Time {
	age := s.conn.Age()
	if s.stalledAt == 0 {
		s.stalledAt = age + s.conn.KeepAlive()
	}
	return time.Now().Add(s.stalledAt - age)
}

// parseHeader reads the value that next has just returned.
func (s *Stream) parseHeader(value codec.Value) (header.Header, error) {
	return header.Parse(s.in.buf.Bytes[s.in.start-value.Len() : s.in.start])
}

func (r *reader) scan(maxBytes int) (codec.Value, bool, error) {
	if !r.partial() {
		return codec.Value{}, false, nil
	}
	value, ok, err := r.scanner.Scan(r.buf.Bytes[r.start:], maxBytes)
	if ok {
		r.start += value.Len()
	}
	return value, ok, err
}

// pull is move, with the reason if it fails.
func (s *Stream) pull() error {
	if !s.move() {
		return s.readError()
	}
	return nil
}

// move takes what yamux holds into the buffer, which thus grows only as bytes arrive.
func (s *Stream) move() (ok bool) {
	n := int(s.unread.Swap(0))
	if n == 0 {
		return true
	}
	s.stalledAt = 0
	r := &s.in
	if r.buf == nil {
		r.buf = NewBuffer()
	} else if r.start > 0 {
		r.buf.Bytes = r.buf.Bytes[:copy(r.buf.Bytes, r.buf.Bytes[r.start:])]
		r.start = 0
	}
	read, err := io.ReadFull(s.mux, r.buf.extend(n))
	r.buf.Bytes = r.buf.Bytes[:len(r.buf.Bytes)-n+read]
	return err == nil
}
