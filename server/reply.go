package server

import (
	"errors"
	"fmt"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/internal/transport"
)

func send[Reply any](c *call, reply *Reply, meta *misfit.Layout) (err error) {
	if reply == nil {
		reply = new(Reply)
	}
	buf := c.startReply(failure{})
	defer buf.Free()
	start := len(buf.Bytes)
	if buf.Bytes, err = codec.Append(buf.Bytes, reply); err == nil {
		buf.Bytes, err = meta.Complete(buf.Bytes, start, reply)
	}
	if err == nil {
		return c.write(buf)
	}
	if _, ok := errors.AsType[marshallerPanic](err); ok {
		return c.logPanic(err)
	}
	return fmt.Errorf("cannot encode the reply: %w", err)
}

// marshallerPanic is the cause that package codec gives when a marshaller has panicked.
type marshallerPanic interface {
	error
	Panicked()
}

func (c *call) write(buf *transport.Buffer) error {
	c.answered = true
	err := c.stream.Write(buf.Bytes)
	c.broken = c.broken || err != nil
	return err
}
