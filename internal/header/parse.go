package header

import (
	"fmt"

	"github.com/punctual/punctual/internal/codec"
)

// A Header holds the fields of any header. Those not sent are zero.
type Header struct {
	Seq    uint64
	Method []byte // from ServiceMethod or Method; refers to the parsed bytes
	Error  string
	// Headers asks for a header before every frame of a stream, so that an error can follow a frame.
	// In the answer, it agrees. A server that does not know the key ignores it.
	Headers bool

	Envelope
}

// Parse reads value, which must be one whole map. It skips keys that it does not
// know. Its errors match [codec.ErrMalformed].
func Parse(value []byte) (Header, error) {
	entries, rest, ok := cutMap(value)
	if !ok {
		return Header{}, malformed("is not a map")
	}

	var h Header
	var errText []byte
	for range entries {
		var key []byte
		if key, rest, ok = cutString(rest); !ok {
			return Header{}, malformed("has a key that is not a string")
		}
		var fault string
		switch string(key) {
		case "Seq":
			h.Seq, rest, ok = cutUint(rest)
			fault = "has a Seq that is not an unsigned integer"
		case "ServiceMethod", "Method":
			h.Method, rest, ok = cutString(rest)
			fault = "has a method that is not a string"
		case "Error":
			errText, rest, ok = cutString(rest)
			fault = "has an Error that is not a string"
		case "Headers":
			h.Headers = startsWithTrue(rest)
			fallthrough
		default:
			if rest, ok = h.cut(key, rest); !ok {
				fault = fmt.Sprintf("has a field %.20q that cannot be read, or is too large", key)
			}
		}
		if !ok {
			return Header{}, malformed(fault)
		}
	}
	if len(rest) > 0 {
		return Header{}, malformed("is followed by more bytes")
	}
	h.Error = string(errText)
	return h, nil
}

func malformed(fault string) error {
	return fmt.Errorf("%w: header %s", codec.ErrMalformed, fault)
}

func startsWithTrue(b []byte) bool { return len(b) > 0 && b[0] == trueValue[0] }

// Each cut function takes one item from the front of b. A nil counts as a zero
// or an empty string.

func cutMap(b []byte) (entries uint64, rest []byte, ok bool) {
	switch {
	case len(b) == 0:
	case b[0]&0xf0 == 0x80: // fixmap
		return uint64(b[0] & 0x0f), b[1:], true
	case b[0] == 0xde, b[0] == 0xdf: // map 16 and 32
		return cutBigEndian(b[1:], 2<<(b[0]-0xde))
	}
	return 0, nil, false
}

func cutString(b []byte) (s, rest []byte, ok bool) {
	var n uint64
	switch {
	case len(b) == 0:
	case b[0]&0xe0 == 0xa0: // fixstr
		n, rest, ok = uint64(b[0]&0x1f), b[1:], true
	case 0xd9 <= b[0] && b[0] <= 0xdb: // str 8 to 32
		n, rest, ok = cutBigEndian(b[1:], 1<<(b[0]-0xd9))
	case 0xc4 <= b[0] && b[0] <= 0xc6: // bin 8 to 32
		n, rest, ok = cutBigEndian(b[1:], 1<<(b[0]-0xc4))
	case b[0] == 0xc0:
		return nil, b[1:], true
	}
	if !ok || n > uint64(len(rest)) {
		return nil, nil, false
	}
	return rest[:n:n], rest[n:], true
}

func cutUint(b []byte) (n uint64, rest []byte, ok bool) {
	switch {
	case len(b) == 0:
	case b[0] < 0x80: // positive fixint
		return uint64(b[0]), b[1:], true
	case 0xcc <= b[0] && b[0] <= 0xcf: // uint 8 to 64
		return cutBigEndian(b[1:], 1<<(b[0]-0xcc))
	case 0xd0 <= b[0] && b[0] <= 0xd3: // int 8 to 64, if not negative
		n, rest, ok = cutBigEndian(b[1:], 1<<(b[0]-0xd0))
		return n, rest, ok && b[1] < 0x80
	case b[0] == 0xc0:
		return 0, b[1:], true
	}
	return 0, nil, false
}

func cutValue(b []byte) (rest []byte, ok bool) {
	var s codec.Scanner
	v, ok, _ := s.Scan(b, len(b)) // the caller reports every failure alike
	return b[v.Len():], ok
}

func cutBigEndian(b []byte, width int) (n uint64, rest []byte, ok bool) {
	if len(b) < width {
		return 0, nil, false
	}
	for _, c := range b[:width] {
		n = n<<8 | uint64(c)
	}
	return n, b[width:], true
}
