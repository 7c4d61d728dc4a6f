package server

import (
	"slices"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/transport"
)

func (h *topicHandler[Key, Reply]) encode(dst []byte, reply *Reply) ([]byte, error) {
	encoded, err := codec.AppendLeading(dst, reply, metaFields)
	if err != nil {
		return dst, err
	}
	return h.meta.Complete(encoded, len(dst), reply)
}

// record adds a reply to the history of its key.
func (h *topicHandler[Key, Reply]) record(key Key, body []byte) *encoding {
	topic := h.topics.join(key)
	leave := func() { h.topics.leave(key, topic) }
	e, added := topic.history.newEncoding(&h.server.outlines, body)
	if added == nil {
		leave()
	} else {
		topic.history.add(&h.server.outlines, added, keySize(key), leave)
	}
	return e
}

// bodyFor returns the difference from the reply that the caller holds, or else the whole reply. It sets the header's keys to match.
func (h *topicHandler[Key, Reply]) bodyFor(c *call, key Key, e *encoding) []byte {
	if c.version, c.difference = e.version, false; c.base == 0 || e.version.Length == 0 {
		return e.body
	}
	topic := h.topics.join(key)
	defer h.topics.leave(key, topic)
	body := e.differenceFrom(topic.history.find(&h.server.outlines, c.base))
	if c.difference = body != nil; !c.difference {
		return e.body
	}
	return body
}

func (h *topicHandler[Key, Reply]) send(c *call, reply *topicReply[Key, Reply]) error {
	if reply.shared != nil {
		return c.sendShared(h.bodyFor(c, reply.key, reply.shared))
	}
	return c.sendEncoded(reply.own, func(buf *transport.Buffer) (start int, err error) {
		start = len(buf.Bytes)
		if buf.Bytes, err = h.encode(buf.Bytes, reply.own); err != nil || len(buf.Bytes)-start < leastVersioned {
			return start, err
		}
		if body := h.bodyFor(c, reply.key, h.record(reply.key, buf.Bytes[start:])); c.difference {
			buf.Bytes = append(buf.Bytes[:start], body...)
		}
		head := c.startReply(failure{}) // again, now that its keys are known
		defer head.Free()
		buf.Bytes = slices.Replace(buf.Bytes, 0, start, head.Bytes...)
		return len(head.Bytes), nil
	})
}
