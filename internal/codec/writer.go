package codec

import (
	"encoding/binary"
	"math"
	"slices"
)

// These functions choose the same formats as go-msgpack does without WriteExt:
// the older msgpack, which has neither str8 nor bin.

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, trueByte)
	}
	return append(dst, falseByte)
}

func appendInt(dst []byte, n int64) []byte {
	switch {
	case -32 <= n && n <= math.MaxInt8:
		return append(dst, byte(n))
	case n == int64(int8(n)):
		return append(dst, int8Tag, byte(n))
	case n == int64(int16(n)):
		return binary.BigEndian.AppendUint16(append(dst, int8Tag+1), uint16(n))
	case n == int64(int32(n)):
		return binary.BigEndian.AppendUint32(append(dst, int8Tag+2), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, int8Tag+3), uint64(n))
}

func appendUint(dst []byte, n uint64) []byte {
	switch {
	case n <= math.MaxInt8:
		return append(dst, byte(n))
	case n <= math.MaxUint8:
		return append(dst, uint8Tag, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, uint8Tag+1), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, uint8Tag+2), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, uint8Tag+3), n)
}

func appendFloat(dst []byte, f float64, size uintptr) []byte {
	if size == 4 {
		return binary.BigEndian.AppendUint32(append(dst, float32Tag), math.Float32bits(float32(f)))
	}
	return binary.BigEndian.AppendUint64(append(dst, float64Tag), math.Float64bits(f))
}

func appendString[S string | []byte](dst []byte, s S) []byte {
	if len(s) < 32 {
		return append(append(dst, fixStr|byte(len(s))), s...)
	}
	dst = appendLength(dst, str16, len(s))
	if len(s) > cap(dst)-len(dst) {
		dst = slices.Grow(dst, len(s)+len(s)/16) // so that the fields after a long string do not copy it
	}
	return append(dst, s...)
}

func appendArrayHeader(dst []byte, n int) []byte {
	if n < 16 {
		return append(dst, fixArray|byte(n))
	}
	return appendLength(dst, array16, n)
}

func appendMapHeader(dst []byte, n int) []byte {
	if n < 16 {
		return append(dst, fixMap|byte(n))
	}
	return appendLength(dst, map16, n)
}

// appendLength uses the 16-bit format tag16, or the 32-bit one that follows it.
func appendLength(dst []byte, tag16 byte, n int) []byte {
	if n <= math.MaxUint16 {
		return binary.BigEndian.AppendUint16(append(dst, tag16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, tag16+1), uint32(n))
}
