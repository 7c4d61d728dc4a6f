package codec

import (
	"fmt"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

var handle = func() *msgpack.MsgpackHandle {
	h := new(msgpack.MsgpackHandle)
	h.TimeNotBuiltin = true
	h.RawToString = true
	return h
}()

// Append appends the encoding of *v to dst.
func Append[T any](dst []byte, v *T) ([]byte, error) {
	var out []byte
	if err := msgpack.NewEncoderBytes(&out, handle).Encode(v); err != nil {
		return dst, fmt.Errorf("cannot encode %T: %w", v, err)
	}
	return append(dst, out...), nil
}
