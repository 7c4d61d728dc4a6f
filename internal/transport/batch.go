package transport

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// batch is the frames that go to the socket together.
type batch struct {
	size     int
	copied   []byte
	uncopied []uncopiedBody

	parts, unsent net.Buffers // of the write in progress
	partsSize     int
}

// uncopiedBody is a frame's body that is still in its sender's memory.
type uncopiedBody struct {
	at    int // where it belongs in batch.copied
	bytes []byte
	owner *Stream
}

// batches is apart from the pool of Buffers, or each stalled connection would hold one of the size of a large reply.
var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) add(f frame, body []byte, owner *Stream) {
	b.size += frameSize + len(body)
	if b.copied = f.append(b.copied); owner == nil {
		b.copied = append(b.copied, body...)
		return
	}
	owner.uncopied.Add(1)
	b.uncopied = append(b.uncopied, uncopiedBody{len(b.copied), body, owner})
}

// writeTo writes about a window at a time and adds it to sent, so that progress shows.
func (b *batch) writeTo(w io.Writer, sent *atomic.Int64) error {
	start := 0
	for _, body := range b.uncopied {
		if err := b.gather(w, sent, b.copied[start:body.at], body.bytes); err != nil {
			return err
		}
		start = body.at
	}
	if err := b.gather(w, sent, b.copied[start:]); err != nil {
		return err
	}
	return b.writeParts(w, sent)
}

func (b *batch) gather(w io.Writer, sent *atomic.Int64, parts ...[]byte) error {
	for _, part := range parts {
		for len(part) > 0 {
			if b.partsSize >= window {
				if err := b.writeParts(w, sent); err != nil {
					return err
				}
			}
			n := min(len(part), window)
			b.parts, b.partsSize, part = append(b.parts, part[:n]), b.partsSize+n, part[n:]
		}
	}
	return nil
}

func (b *batch) writeParts(w io.Writer, sent *atomic.Int64) (err error) {
	if b.unsent = b.parts; len(b.parts) == 1 {
		_, err = w.Write(b.parts[0])
	} else {
		_, err = b.unsent.WriteTo(w)
	}
	if err == nil {
		sent.Add(int64(b.partsSize))
	}
	clear(b.parts)
	b.parts, b.partsSize = b.parts[:0], 0
	return err
}

// free tells the owners that their bytes have been sent, and gives the batch up for reuse.
func (b *batch) free() {
	for _, body := range b.uncopied {
		if body.owner.uncopied.Add(-1) == 0 {
			body.owner.ready.notify()
		}
	}
	if clear(b.uncopied); cap(b.copied) <= 2*window {
		b.size, b.copied, b.uncopied = 0, b.copied[:0], b.uncopied[:0]
		batches.Put(b)
	}
}
