package transport

import (
	"sync"
)

// PooledBytes is the size up to which buffers are reused. A larger message's
// bytes stay valid for as long as they are referred to.
const PooledBytes = 1 << 20

// Buffer holds a message while it is encoded or decoded. No parked call holds one.
type Buffer struct{ Bytes []byte }

var buffers = sync.Pool{New: func() any { return &Buffer{make([]byte, 0, 1<<10)} }}

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Free gives the buffer up for reuse.
func (b *Buffer) Free() {
	if cap(b.Bytes) <= PooledBytes {
		b.Bytes = b.Bytes[:0]
		buffers.Put(b)
	}
}

// extend lengthens the buffer by n bytes and returns them. It doubles, where
// append would add a quarter and copy a large message five times over.
func (b *Buffer) extend(n int) []byte {
	held := len(b.Bytes)
	if held+n > cap(b.Bytes) {
		b.Bytes = append(make([]byte, 0, max(held+n, 2*cap(b.Bytes))), b.Bytes...)
	}
	b.Bytes = b.Bytes[:held+n]
	return b.Bytes[held:]
}
