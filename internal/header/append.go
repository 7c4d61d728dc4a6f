package header

import (
	"encoding/binary"
	"math"
)

// Each key with its string header. They are written in sorted order, as go-msgpack does.
const (
	errorKey         = "\xa5Error"
	headersKey       = "\xa7Headers"
	methodKey        = "\xa6Method"
	seqKey           = "\xa3Seq"
	serviceMethodKey = "\xadServiceMethod"
)

const trueValue = "\xc3"

// AppendRequest appends the header of a request: {Seq, ServiceMethod}.
func AppendRequest(dst []byte, seq uint64, method string) []byte {
	dst = appendUint(append(dst, "\x82"+seqKey...), seq)
	return appendString(append(dst, serviceMethodKey...), method)
}

// AppendReply appends the header of a reply: {Error, Seq, ServiceMethod}.
func AppendReply(dst []byte, seq uint64, method, errText string) []byte {
	dst = appendString(append(dst, "\x83"+errorKey...), errText)
	dst = appendUint(append(dst, seqKey...), seq)
	return appendString(append(dst, serviceMethodKey...), method)
}

// AppendStreamOpen appends the header that opens a stream: {Headers: true, Method}.
func AppendStreamOpen(dst []byte, method string) []byte {
	return appendString(append(dst, "\x82"+headersKey+trueValue+methodKey...), method)
}

// AppendStreamAck appends the answer to a stream's opening: {Error}, or {Error, Headers: true}.
func AppendStreamAck(dst []byte, errText string, headers bool) []byte {
	if headers {
		return append(appendString(append(dst, "\x82"+errorKey...), errText), headersKey+trueValue...)
	}
	return appendString(append(dst, "\x81"+errorKey...), errText)
}

// AppendFrame appends what follows a frame when both sides have agreed on [Header].Headers:
// {} before another frame, or {Error} at the end.
func AppendFrame(dst []byte, errText string) []byte {
	if errText == "" {
		return append(dst, 0x80)
	}
	return AppendStreamAck(dst, errText, false)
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
func appendString(dst []byte, s string) []byte {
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
