package server

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/internal/transport"
)

// send encodes and writes a reply or a frame.
func send[Reply any](c *call, reply *Reply, meta *misfit.Layout) error {
	if reply == nil {
		reply = new(Reply)
	}
	return c.sendEncoded(reply, func(buf *transport.Buffer) (start int, err error) {
		start = len(buf.Bytes)
		if buf.Bytes, err = codec.Append(buf.Bytes, reply); err == nil {
			buf.Bytes, err = meta.Complete(buf.Bytes, start, reply)
		}
		return start, err
	})
}

// sendEncoded has encode append the reply to its header, and say where it starts. A large reply waits for its turn
// while it is not encoded. Its size is not known until it is, so the method's last large reply serves as a guess.
func (c *call) sendEncoded(reply any, encode func(*transport.Buffer) (start int, err error)) error {
	room := replyRoom{server: &c.server.large.fresh}
	if !c.info.Stream { // a subscriber may leave a frame unread, and its other calls must go on
		room.conn = &c.peer.replies
	}
	defer room.release()
	size := int(c.route.lastLarge.Load())
	if size > 0 && !looksLarge(reflect.ValueOf(reply)) {
		size = 0
	}
	for {
		if err := room.await(c.stream.Wanted(), size); err != nil {
			c.broken = true
			return err
		}
		buf := c.startReply(failure{})
		buf.Expect(size)
		start, err := encode(buf)
		if err != nil {
			buf.Free()
			return c.encodingError(err)
		}
		if size = len(buf.Bytes); size <= largeReply {
			room.release()
			return c.write(buf)
		}
		c.route.lastLarge.Store(int64(size))
		if same := c.server.large.join(buf.Bytes[start:]); same != nil {
			room.release()
			buf.Free()
			return c.writeJoined(same)
		}
		if room.resize(size) {
			room.server = nil // its share passes to the body, which can outlive this call
			return c.writeLarge(c.server.large.add(buf, start), buf.Bytes)
		}
		buf.Free()
	}
}

// marshallerPanic is the cause that package codec gives when a marshaller has panicked.
type marshallerPanic interface {
	error
	Panicked()
}

func (c *call) encodingError(err error) error {
	if _, ok := errors.AsType[marshallerPanic](err); ok {
		return c.logPanic(err)
	}
	return fmt.Errorf("cannot encode the reply: %w", err)
}

// write sends a copy of the buffer, and frees it.
func (c *call) write(buf *transport.Buffer) error {
	defer buf.Free()
	return c.noteWritten(c.stream.Write(buf.Bytes))
}

// writeLarge sends part of a body's buffer without a copy, and so waits for the socket.
func (c *call) writeLarge(body *largeBody, part []byte) error {
	taken, err := c.stream.WriteUncopied(part)
	c.server.large.leave(body, taken)
	return c.noteWritten(err)
}

// writeJoined sends another call's body, after a header of its own.
func (c *call) writeJoined(body *largeBody) error {
	if err := c.write(c.startReply(failure{})); err != nil {
		c.server.large.leave(body, true)
		return err
	}
	return c.writeLarge(body, body.bytes)
}

// sendShared sends a body that other calls send too, and that never changes.
func (c *call) sendShared(body []byte) error {
	buf := c.startReply(failure{})
	if len(body) <= largeReply {
		buf.Bytes = append(buf.Bytes, body...)
		return c.write(buf)
	}
	if err := c.write(buf); err != nil {
		return err
	}
	_, err := c.stream.WriteUncopied(body)
	return c.noteWritten(err)
}

func (c *call) noteWritten(err error) error {
	c.answered, c.broken = true, c.broken || err != nil
	return err
}
