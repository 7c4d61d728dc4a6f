package client

import (
	"fmt"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/diff"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

var errUnaskedDifference = fmt.Errorf("%w: the server sent a difference, and was asked for a whole reply", rpc.ErrMalformed)

// base is the bytes of a topic's reply, from which the next can be rebuilt (rule 24).
type base struct {
	digest   uint64
	contents []byte
	buffer   []byte          // that holds them
	snapshot *codec.Snapshot // that was made of it, if it could be decoded
}

// bases are those of one watch.
type bases struct {
	held   *base  // of the consumer's state
	latest *base  // of the last reply
	spare  []byte // the buffer of an earlier one, while the contents keep changing
}

// receive returns the whole reply that an attempt's body stands for. On any doubt it has the attempt made again, with no base.
func (b *bases) receive(a *attempt, body codec.Value) (codec.Value, error) {
	topic := a.wire.Topic
	if b.latest = nil; topic == nil {
		return body, nil
	}
	reply := b.spare
	b.spare = nil
	if topic.Difference {
		var err error
		if reply, body, err = diff.Rebuild(reply, a.base.contents, body.Text(), topic.Version, a.exchange.client.config.MaxReplyBytes); err != nil {
			b.held = nil
			return body, &route.Superseded{Reason: err.Error()}
		}
	} else {
		reply = append(diff.Room(reply, body.Len()), body.Bytes()...)
	}
	b.latest = &base{digest: topic.Version.Digest, contents: topic.Version.In(reply), buffer: reply}
	return body, nil
}

// knownOf describes the reply that an attempt's body stood for, beside the one that a snapshot was made of.
func knownOf(a *attempt, body codec.Value, earlier *codec.Snapshot) (known codec.Known) {
	topic := a.wire.Topic
	if known.Sorted = topic != nil; known.Sorted && topic.Difference && a.base.snapshot == earlier {
		known.Repeats = diff.LongRuns(a.base.contents, body.Text(), len(a.base.buffer)-len(a.base.contents))
	}
	return known
}

// accept makes the last reply the base of the next. No attempt may be open.
func (b *bases) accept() {
	if b.spare = nil; b.held != nil && b.latest != nil && b.held.digest != b.latest.digest {
		b.spare = b.held.buffer
	}
	b.held, b.latest = b.latest, nil
}
