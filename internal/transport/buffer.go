package transport

import "sync"

const (
	// LargeBytes is the size above which a message is large. Such buffers have a pool of their own.
	LargeBytes = 1 << 20
	// maxPooledBytes is the size above which a buffer is not reused.
	maxPooledBytes = 64 << 20
)

// Buffer holds a message while it is encoded or decoded. No parked call holds one.
type Buffer struct {
	Bytes []byte
	inUse bool // by a goroutine that will not say when it has finished
}

var (
	buffers      = sync.Pool{New: func() any { return &Buffer{Bytes: make([]byte, 0, 1<<10)} }}
	largeBuffers sync.Pool
)

// filler takes the place that a sync.Pool keeps for one processor alone, where the only large buffer would often be missed.
var filler = new(Buffer)

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Free gives the buffer up for reuse.
func (b *Buffer) Free() {
	switch b.Bytes = b.Bytes[:0]; {
	case b.inUse:
	case cap(b.Bytes) <= LargeBytes:
		buffers.Put(b)
	case cap(b.Bytes) <= maxPooledBytes:
		largeBuffers.Put(filler)
		largeBuffers.Put(b)
	}
}

// Expect moves the contents to a free large buffer, if there is one and size calls for it. It allocates nothing.
func (b *Buffer) Expect(size int) {
	if size <= LargeBytes || cap(b.Bytes) > LargeBytes || b.inUse {
		return
	}
	free := largeBuffers.Get()
	for free == filler {
		free = largeBuffers.Get()
	}
	if other, ok := free.(*Buffer); ok {
		b.Bytes, other.Bytes = append(other.Bytes, b.Bytes...), b.Bytes
		other.Free()
	}
}

// extend lengthens the buffer by n bytes and returns them. It doubles, where
// append would add a quarter and copy a large message five times over.
func (b *Buffer) extend(n int) []byte {
	held := len(b.Bytes)
	if held+n > cap(b.Bytes) {
		b.Expect(4 * (held + n)) // early, to save the last two doublings
	}
	if held+n > cap(b.Bytes) {
		b.Bytes = append(make([]byte, 0, max(held+n, 2*cap(b.Bytes))), b.Bytes...)
	}
	b.Bytes = b.Bytes[:held+n]
	return b.Bytes[held:]
}
