package transport

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// backlogLimit is how many unsent bytes make streams wait for room.
	backlogLimit = 1 << 20
	// backlogCeiling ends the connection. Only frames that cannot wait get there:
	// answers to a peer that sends and never reads.
	backlogCeiling = 32 << 20
	// smallBatch is less than is worth a system call while others may be about to write.
	smallBatch = 4 << 10
)

var errNotReading = errors.New("the peer does not read what it is sent")

// outbox is what yamux writes to. A write never blocks; one goroutine sends all
// that has gathered.
type outbox struct {
	conn    *Conn
	sink    io.Writer
	backlog atomic.Int64 // bytes queued, being sent, or reserved by a stream
	pending signal       // queue is not empty
	room    signal       // backlog is below its limit

	header []byte // of the frame whose body yamux writes next

	mu    sync.Mutex
	queue []byte
}

func newOutbox(conn *Conn, sink io.Writer) *outbox {
	return &outbox{conn: conn, sink: sink, pending: newSignal(), room: newSignal()}
}

// Write takes a header or a body from yamux, which writes them separately.
func (out *outbox) Write(p []byte) (int, error) {
	switch {
	case len(out.header) > 0:
		err := out.enqueue(out.header, p)
		out.header = out.header[:0]
		return len(p), err
	case parseFrame(p).hasBody():
		out.header = append(out.header, p...)
		return len(p), nil
	default:
		return len(p), out.enqueue(p, nil)
	}
}

// send queues a frame of our own between those of yamux.
func (out *outbox) send(f frame) {
	var header [frameSize]byte
	_ = out.enqueue(f.append(header[:0]), nil) // a failure has ended the connection
}

func (out *outbox) enqueue(header, body []byte) error {
	if out.backlog.Add(frameSize) > backlogCeiling { // the body was reserved
		out.conn.lose(errNotReading)
		return errNotReading
	}
	out.mu.Lock()
	first := len(out.queue) == 0
	out.queue = append(append(out.queue, header...), body...)
	out.mu.Unlock()
	if first {
		out.pending.raise()
	}
	return nil
}

func (out *outbox) hasRoom() bool { return out.backlog.Load() < backlogLimit }

// reserve counts a body that is on its way through yamux.
func (out *outbox) reserve(size int) { out.backlog.Add(int64(size)) }

// free takes bytes off the backlog, and wakes one stream that waits for room. That one wakes the next.
func (out *outbox) free(size int) {
	if out.backlog.Add(-int64(size)) < backlogLimit {
		out.room.raise()
	}
}

// flush sends the queue until the connection ends.
func (out *outbox) flush() {
	var batch []byte
	for {
		select {
		case <-out.pending:
		case <-out.conn.Done():
			return
		}
		if out.conn.busyStreams() > 1 && out.backlog.Load() < smallBatch {
			runtime.Gosched()
		}
		out.mu.Lock()
		batch, out.queue = out.queue, batch[:0]
		out.mu.Unlock()

		if _, err := out.sink.Write(batch); err != nil {
			out.conn.lose(err)
			return
		}
		out.free(len(batch))
		if cap(batch) > 2*window {
			batch = nil
		}
	}
}
