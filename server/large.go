package server

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/transport"
)

const (
	// freshBudget bounds the bytes of large replies that are encoded and not yet sent.
	freshBudget = 64 << 20
	// After slowAfter a reply counts against slowBudget instead, once that has room, so that its client holds up no other.
	slowAfter  = 500 * time.Millisecond
	slowBudget = 256 << 20
)

// largeBodies holds the large replies that a server is sending. Calls whose replies are equal send the same one.
type largeBodies struct {
	fresh, slow budget

	mu     sync.Mutex
	bySize map[int]*largeBody // the latest of each size
}

type largeBody struct {
	bytes   []byte
	buf     *transport.Buffer // that holds them; nil if it must not be used again
	senders int
	release func() // gives back its share of the budgets
}

// add takes a buffer that has its share of the fresh budget, and whose body begins at start.
func (l *largeBodies) add(buf *transport.Buffer, start int) *largeBody {
	body := &largeBody{bytes: buf.Bytes[start:], buf: buf, senders: 1, release: l.hold(len(buf.Bytes))}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bySize[len(body.bytes)] = body
	return body
}

func (l *largeBodies) hold(size int) (release func()) {
	ctx, sent := context.WithCancel(context.Background())
	mover := time.AfterFunc(slowAfter, func() {
		err := l.slow.take(ctx, size)
		if l.fresh.add(-size); err == nil {
			<-ctx.Done()
			l.slow.add(-size)
		}
	})
	return func() {
		if sent(); mover.Stop() {
			l.fresh.add(-size)
		}
	}
}

// join returns a body with these contents, if one is being sent.
func (l *largeBodies) join(contents []byte) *largeBody {
	l.mu.Lock()
	body := l.bySize[len(contents)]
	if body != nil {
		body.senders++
	}
	l.mu.Unlock()
	if body != nil && !bytes.Equal(body.bytes, contents) {
		l.leave(body, true)
		return nil
	}
	return body
}

// leave follows add and join. Unless taken is set, a connection still refers to the bytes.
func (l *largeBodies) leave(body *largeBody, taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !taken {
		body.buf = nil
	}
	if body.senders--; body.senders > 0 {
		return
	}
	if l.bySize[len(body.bytes)] == body {
		delete(l.bySize, len(body.bytes))
	}
	if body.release(); body.buf != nil {
		body.buf.Free()
	}
}
