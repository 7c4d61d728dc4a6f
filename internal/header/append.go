package header

import (
	"encoding/binary"
	"math"
)

// Each key with its string header. They are written in sorted order, as go-msgpack does.
const (
	errorKey         = "\xa5Error"
	methodKey        = "\xa6Method"
	seqKey           = "\xa3Seq"
	serviceMethodKey = "\xadServiceMethod"
)

// AppendRequest appends the header of a request: {Seq, ServiceMethod}.
func AppendRequest(dst []byte, seq uint64, method string) []byte {
	dst = appendUint(append(dst, "\x82"+seqKey...), seq)
	return appendString(append(dst, serviceMethodKey...), method)
}

// AppendReply appends the header of a reply: {Error, Seq, ServiceMethod}.
func AppendReply(dst []byte, seq uint64, method []byte, errText string) []byte {
	dst = appendString(append(dst, "\x83"+errorKey...), errText)
	dst = appendUint(append(dst, seqKey...), seq)
	return appendString(append(dst, serviceMethodKey...), method)
}

// AppendStreamOpen appends the header that opens a stream: {Method}.
func AppendStreamOpen(dst []byte, method string) []byte {
	return appendString(append(dst, "\x81"+methodKey...), method)
}

// AppendStreamAck appends the answer to a stream's opening: {Error}.
func AppendStreamAck(dst []byte, errText string) []byte {
	return appendString(append(dst, "\x81"+errorKey...), errText)
}

func appendUint(dst []byte, n uint64) []byte {
	switch {
	case n <= math.MaxInt8:
		return append(dst, byte(n))
	case n <= math.MaxUint8:
		return append(dst, 0xcc, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, 0xcd), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, 0xce), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, 0xcf), n)
}

// appendString does without str8, which the servers' older form of msgpack lacks.
func appendString[S string | []byte](dst []byte, s S) []byte {
	switch n := len(s); {
	case n < 32:
		dst = append(dst, 0xa0|byte(n))
	case n <= math.MaxUint16:
		dst = binary.BigEndian.AppendUint16(append(dst, 0xda), uint16(n))
	default:
		dst = binary.BigEndian.AppendUint32(append(dst, 0xdb), uint32(n))
	}
	return append(dst, s...)
}
