package server

import (
	"context"
	"slices"
	"sync"
)

// budget bounds the bytes that its holders have between them. It admits them in order, while it is
// not used up, so the last may take it over its limit. A nil budget has no limit.
type budget struct {
	limit int

	mu      sync.Mutex
	used    int
	waiting []*claim
}

type claim struct {
	bytes   int
	granted chan struct{}
}

// tryTake takes n bytes if that needs no wait.
func (b *budget) tryTake(n int) bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used >= b.limit {
		return false
	}
	b.used += n
	return true
}

// take waits for n bytes.
func (b *budget) take(ctx context.Context, n int) error {
	if b.tryTake(n) {
		return nil
	}
	c := &claim{n, make(chan struct{})}
	b.mu.Lock()
	b.waiting = append(b.waiting, c)
	b.mu.Unlock()
	b.add(0) // bytes may have come back meanwhile
	select {
	case <-c.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.Index(b.waiting, c); at >= 0 {
		b.waiting = slices.Delete(b.waiting, at, at+1)
		return ctx.Err()
	}
	return nil
}

// add changes what a holder has by n bytes, without a wait. A negative n gives bytes back.
func (b *budget) add(n int) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.used += n; b.used < b.limit && len(b.waiting) > 0; b.waiting = b.waiting[1:] {
		b.used += b.waiting[0].bytes
		close(b.waiting[0].granted)
	}
}
