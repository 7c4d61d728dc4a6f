package codec

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

const (
	maxPooledBytes     = 64 << 10 // the largest buffer that an idle encoder keeps
	maxEmptyExtensions = 1000     // how many go-msgpack may recurse on
)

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
}

var libraryDecoders = sync.Pool{New: func() any {
	h := newHandle()
	return &libraryDecoder{Decoder: msgpack.NewDecoderBytes([]byte{}, h), handle: h}
}}

// libraryDecode has go-msgpack decode value, whose decoded size has been checked.
func libraryDecode(value []byte, into any) (err error) {
	defer recoverLibrary(&err)
	d := libraryDecoders.Get().(*libraryDecoder)

	// The scanner has checked the lengths. Unless it is told to trust them, go-msgpack grows a
	// long string in fixed steps, which takes quadratic time.
	d.handle.MaxInitLen = len(value)

	if emptyExtensionsIn(value) > maxEmptyExtensions {
		d.Reset(bytes.NewReader(value))
		d.MustDecode(into)
		return nil // the result may refer to the decoder's scratch space
	}
	d.ResetBytes(bytes.Clone(value)) // an unmarshaller might keep part of it
	d.MustDecode(into)
	d.ResetBytes([]byte{})
	libraryDecoders.Put(d)
	return nil
}

// emptyExtensionsIn counts what looks like an empty extension, inside strings
// too. Given something else where it wants a map, go-msgpack reads on out of
// step, and may take those for items. From bytes it recurses on each; from a
// stream, which is slower, it does not.
func emptyExtensionsIn(value []byte) (n int) {
	for _, header := range [...]string{"\xc7\x00", "\xc8\x00\x00", "\xc9\x00\x00\x00\x00"} {
		n += bytes.Count(value, []byte(header))
	}
	return n
}

// recoverLibrary, when deferred, catches the panics by which go-msgpack and
// Selfers report errors. Encode and Decode would do so too, but report some of them as success.
func recoverLibrary(err *error) {
	switch v := recover().(type) {
	case nil:
	case error:
		*err = v
	default:
		*err = fmt.Errorf("%v", v)
	}
}
