package transport

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// backlogLimit is how many unsent bytes make streams wait for room.
	backlogLimit = 1 << 20
	// backlogCeiling is how many end the connection. Only frames that cannot wait reach it:
	// answers to a peer that sends and never reads.
	backlogCeiling = 32 << 20
	// smallBatch is the size below which flush first lets other calls add their frames.
	smallBatch = 4 << 10
)

var errNotReading = errors.New("the peer does not read what it is sent")

// outbox takes every frame that we send, and never blocks. One goroutine sends all that is queued.
type outbox struct {
	conn    *Conn
	sink    io.Writer
	records *gatheringConn // beneath sink, if that is a server's TLS
	backlog atomic.Int64   // bytes queued or being sent
	sent    atomic.Int64   // bytes that the socket has taken
	pending signal         // queue is not empty
	room    signal         // backlog is below its limit
	partial []byte         // the start of a frame that yamux has not finished writing

	mu    sync.Mutex
	queue *batch // nil while nothing is queued, so that an idle connection holds no buffer
}

func newOutbox(conn *Conn, sink io.Writer) *outbox {
	return &outbox{conn: conn, sink: sink, pending: newSignal(), room: newSignal()}
}

// Write takes yamux's output, which is a stream of bytes: p may hold any number
// of frames, and may begin or end inside one.
func (out *outbox) Write(p []byte) (int, error) {
	out.partial = append(out.partial, p...)
	rest := out.partial
	for len(rest) >= frameSize {
		f := parseFrame(rest)
		if !f.valid() {
			err := fmt.Errorf("this version of yamux wrote an unknown frame: % x", rest[:frameSize])
			out.conn.Lose(err)
			return 0, err
		}
		if len(rest) < f.size() {
			break
		}
		out.forward(f, rest[frameSize:f.size()])
		rest = rest[f.size():]
	}
	out.partial = append(out.partial[:0], rest...)
	return len(p), nil
}

// forward queues a frame from yamux, without a stream's SYN or ACK. Those must come
// before the stream's data, and yamux may write them late, so open and AcceptStream
// send their own. Its other frames close streams and grow windows, and can be late.
func (out *outbox) forward(f frame, body []byte) {
	if f.stream != 0 {
		if f.flags&flagSYN != 0 {
			f.length = 0 // open has given that room
		}
		f.flags &^= flagSYN | flagACK
		if f.flags == 0 && f.length == 0 {
			return
		}
	}
	out.send(f, body)
}

// send queues a frame. Streams call it directly with their data: yamux would hand
// each frame to its sending goroutine and wait, for two more switches of goroutine.
func (out *outbox) send(f frame, body []byte) { out.enqueue(f, body, nil) }

// enqueue copies the body, unless it has an owner. That stream is told when the socket has taken it.
func (out *outbox) enqueue(f frame, body []byte, owner *Stream) {
	if out.backlog.Add(int64(frameSize+len(body))) > backlogCeiling {
		out.conn.Lose(errNotReading)
		return
	}
	out.mu.Lock()
	first := out.queue == nil
	if first {
		out.queue = batches.Get().(*batch)
	}
	out.queue.add(f, body, owner)
	out.mu.Unlock()
	if first {
		out.pending.notify()
	}
}

func (out *outbox) hasRoom() bool { return out.backlog.Load() < backlogLimit }

// offerRoom wakes one stream that waits for room. That one wakes the next.
func (out *outbox) offerRoom() {
	if out.hasRoom() {
		out.room.notify()
	}
}

// flush sends the queue until the connection ends.
func (out *outbox) flush() {
	for {
		select {
		case <-out.pending:
		case <-out.conn.Done():
			return
		}
		if out.conn.active.Load() > 1 && out.backlog.Load() < smallBatch {
			runtime.Gosched()
		}
		out.mu.Lock()
		b := out.queue
		out.queue = nil
		out.mu.Unlock()

		if err := out.write(b); err != nil {
			out.conn.Lose(err)
			return
		}
		out.backlog.Add(-int64(b.size))
		out.offerRoom()
		b.free()
	}
}

func (out *outbox) write(b *batch) error {
	if out.records == nil || b.size <= smallBatch {
		return b.writeTo(out.sink, &out.sent)
	}
	return out.records.gather(func() error { return b.writeTo(out.sink, &out.sent) })
}
