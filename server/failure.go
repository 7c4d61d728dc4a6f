package server

import (
	"errors"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// emptyMap is the body that follows an error.
const emptyMap = 0x80

// failure is an error as the client gets it. The zero value is success.
type failure struct{ text, codes string }

// unknownMethod has the words of Nomad and Consul.
type unknownMethod string

func (m unknownMethod) Error() string { return "rpc: can't find method " + string(m) }
func (unknownMethod) Unwrap() error   { return rpc.ErrUnknownMethod }

func (c *call) describe(err error) failure {
	c.finished = false
	// Whatever an interceptor says, a client must learn that there is no leader to ask about.
	if unknown, ok := errors.AsType[unknownMethod](c.refusal); ok && (c.info.Status || errors.Is(err, unknown)) {
		return failure{text: unknown.Error()}
	}
	refused := isRefusal(err) && !c.handled // an interceptor cannot refuse what the handler has done
	return failure{c.server.spec.FormatError(err, refused), dialect.FormatCodes(err)}
}

// startReply returns a buffer with the header that must precede the next body, if any must.
func (c *call) startReply(f failure) *transport.Buffer {
	buf := transport.NewBuffer()
	keys := header.Envelope{Codes: f.codes, Finished: c.finished && c.headers, Version: c.version, Difference: c.difference}
	switch {
	case c.streamType == dialect.CallStream:
		buf.Bytes = header.AppendReply(buf.Bytes, c.seq, c.info.Method, f.text)
		keys.Stamped, keys.Stamp = true, c.peer.stamp()
	case !c.answered:
		buf.Bytes = header.AppendStreamAck(buf.Bytes, f.text, c.headers)
	case c.headers:
		buf.Bytes = header.AppendFrame(buf.Bytes, f.text)
	default:
		return buf
	}
	buf.Bytes = keys.AppendTo(buf.Bytes, 0)
	return buf
}

// end sends the error of a call, or the last header of a stream.
func (c *call) end(f failure) {
	c.stream.Release()
	buf := c.startReply(f)
	if c.streamType == dialect.CallStream {
		buf.Bytes = append(buf.Bytes, emptyMap)
	}
	_ = c.write(buf) // there is nobody else to tell
}
