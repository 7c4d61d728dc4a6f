package codec

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

// maxPooledBytes is the largest buffer that an idle encoder keeps.
const maxPooledBytes = 64 << 10

// newHandle returns the settings of the servers' own handle.
func newHandle() *msgpack.MsgpackHandle {
	h := new(msgpack.MsgpackHandle)
	h.TimeNotBuiltin = true
	h.RawToString = true
	h.MapType = anyMapType
	return h
}

type libraryEncoder struct {
	*msgpack.Encoder
	out []byte
}

var libraryEncoders = sync.Pool{New: func() any {
	h := newHandle()
	h.CheckCircularRef = true
	e := new(libraryEncoder)
	e.Encoder = msgpack.NewEncoderBytes(&e.out, h)
	return e
}}

// libraryAppend has go-msgpack encode v. An encoder that has failed is not used again.
func libraryAppend(dst []byte, v any) (_ []byte, err error) {
	defer recoverLibrary(&err)
	e := libraryEncoders.Get().(*libraryEncoder)
	e.ResetBytes(&e.out)
	e.MustEncode(v)

	// A Selfer that wrote no value, or two, would put the whole stream out of step.
	var s Scanner
	if written, _, _ := s.Scan(e.out, len(e.out)); written.Len() == 0 || written.Len() < len(e.out) {
		return nil, errors.New("did not write exactly one valid value")
	}
	dst = append(dst, e.out...)
	if cap(e.out) <= maxPooledBytes {
		libraryEncoders.Put(e)
	}
	return dst, nil
}

type libraryDecoder struct {
	*msgpack.Decoder
	handle *msgpack.MsgpackHandle
	stream bytes.Reader
}

var libraryDecoders = sync.Pool{New: func() any {
	h := newHandle()
	return &libraryDecoder{Decoder: msgpack.NewDecoderBytes([]byte{}, h), handle: h}
}}

// libraryDecode has go-msgpack decode value, which has been weighed.
func libraryDecode(value []byte, into any) (err error) {
	defer recoverLibrary(&err)
	d := libraryDecoders.Get().(*libraryDecoder)

	// The lengths are known to be true. Left to doubt them, go-msgpack grows a
	// long string in fixed steps, which takes quadratic time.
	d.handle.MaxInitLen = len(value)

	if _, ok := into.(*any); ok {
		d.ResetBytes(value)
	} else {
		// Given something else where it wants a map, go-msgpack reads on out of
		// step, and can find empty extensions inside a string. Only from a stream
		// does it not recurse on those; nor can it then hand out the input.
		d.stream.Reset(value)
		d.Reset(&d.stream)
	}
	d.MustDecode(into)

	d.stream.Reset(nil)
	d.ResetBytes([]byte{})
	libraryDecoders.Put(d)
	return nil
}

// recoverLibrary, when deferred, catches the panics by which go-msgpack and
// Selfers report errors. Encode and Decode would do so too, but take some for success.
func recoverLibrary(err *error) {
	switch v := recover().(type) {
	case nil:
	case error:
		*err = v
	default:
		*err = fmt.Errorf("%v", v)
	}
}
