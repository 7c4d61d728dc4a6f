package server

import (
	"context"
	"sync"
	"time"
)

const (
	// largeReply is the size above which a reply counts against the two budgets below.
	largeReply = 16 << 10
	// serverBudget and connBudget bound the bytes of large replies that are encoded and not yet sent.
	serverBudget = 64 << 20
	connBudget   = 16 << 20
	// slowAfter is when a reply stops counting against serverBudget, so that its client holds up no other.
	slowAfter = 500 * time.Millisecond
)

// replyRoom is what one reply holds of the budgets.
type replyRoom struct {
	server, conn *budget
	bytes        int
	giveBack     func() // set once the server's share may go back early
}

// await takes the connection's share first, so that a client which does not read waits without any of the server's.
func (r *replyRoom) await(ctx context.Context, size int) error {
	if size == 0 {
		return nil
	}
	if err := r.conn.take(ctx, size); err != nil {
		return err
	}
	if err := r.server.take(ctx, size); err != nil {
		r.conn.add(-size)
		return err
	}
	r.bytes = size
	return nil
}

// resize corrects the guess. It fails if the reply has not waited, and must.
func (r *replyRoom) resize(size int) bool {
	switch {
	case r.bytes > 0:
		r.conn.add(size - r.bytes)
		r.server.add(size - r.bytes)
	case !r.conn.tryTake(size):
		return false
	case !r.server.tryTake(size):
		r.conn.add(-size)
		return false
	}
	r.bytes = size
	return true
}

// releaseServer returns a function that gives back the server's share, from any goroutine.
func (r *replyRoom) releaseServer() func() {
	server, bytes := r.server, r.bytes
	r.giveBack = sync.OnceFunc(func() { server.add(-bytes) })
	return r.giveBack
}

func (r *replyRoom) release() {
	if r.bytes == 0 {
		return
	}
	if r.giveBack != nil {
		r.giveBack()
	} else {
		r.server.add(-r.bytes)
	}
	r.conn.add(-r.bytes)
	r.bytes = 0
}
