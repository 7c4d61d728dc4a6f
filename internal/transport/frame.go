package transport

import "encoding/binary"

// The yamux framing, as its specification gives it.
const (
	frameSize = 12
	// window is how many bytes a new stream may send before its peer gives it more room.
	window = 256 << 10
	// replyWindow is how many unread bytes a client's stream may hold, and so the largest frame. A large reply takes a
	// round trip for each, and other replies can wait behind as much.
	replyWindow = 2 * window

	kindData   = 0
	kindWindow = 1
	kindPing   = 2
	kindGoAway = 3

	flagSYN = 1
	flagACK = 2
	flagFIN = 4
	flagRST = 8
)

// frame is a frame's header. Only a data frame has a body; in the other kinds,
// length is a window's growth, a ping's id, or the reason for going away.
type frame struct {
	version, kind  uint8
	flags          uint16
	stream, length uint32
}

func parseFrame(b []byte) frame {
	return frame{
		version: b[0],
		kind:    b[1],
		flags:   binary.BigEndian.Uint16(b[2:]),
		stream:  binary.BigEndian.Uint32(b[4:]),
		length:  binary.BigEndian.Uint32(b[8:]),
	}
}

func (f frame) append(b []byte) []byte {
	b = append(b, f.version, f.kind)
	b = binary.BigEndian.AppendUint16(b, f.flags)
	b = binary.BigEndian.AppendUint32(b, f.stream)
	return binary.BigEndian.AppendUint32(b, f.length)
}

func (f frame) hasBody() bool { return f.kind == kindData && f.length > 0 }

// size is the length of the header and the body.
func (f frame) size() int {
	if f.hasBody() {
		return frameSize + int(f.length)
	}
	return frameSize
}

func (f frame) valid() bool {
	return f.version == 0 && f.kind <= kindGoAway && (f.kind != kindData || f.length <= replyWindow)
}
