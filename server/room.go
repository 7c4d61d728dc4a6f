package server

import (
	"context"
)

const (
	// largeReply is the size above which a reply counts against the budgets.
	largeReply = 16 << 10
	// connBudget bounds the bytes of one connection's large replies that are encoded and not yet sent.
	connBudget = 16 << 20
)

// replyRoom is what one reply holds of the budgets.
type replyRoom struct {
	server, conn *budget
	bytes        int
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

func (r *replyRoom) release() {
	if r.bytes > 0 {
		r.server.add(-r.bytes)
		r.conn.add(-r.bytes)
		r.bytes = 0
	}
}
