package codec

import (
	"fmt"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

// Decode fills *into from v.
func Decode[T any](v Value, into *T) error {
	if err := msgpack.NewDecoderBytes(v.bytes, handle).Decode(into); err != nil {
		return fmt.Errorf("%w: does not fit %T", ErrMalformed, into)
	}
	return nil
}
