// Package slots limits how many requests do something at once, such as dialling.
// Those that must queue go in the order in which they are due (rule 6 of docs/internals/layout.md).
package slots

import (
	"container/heap"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// Slots is a fixed number of them. A request that waits for one can be given a Spare in its place, such as an idle connection.
type Slots[Spare any] struct {
	queued atomic.Int32 // len(queue), so that Offer need not lock

	mu    sync.Mutex
	free  int
	queue queue[Spare]
}

// New returns n free slots.
func New[Spare any](n int) *Slots[Spare] { return &Slots[Spare]{free: n} }

// Link is where the requests are to go. They stop waiting when it can take none.
type Link interface {
	Trouble() <-chan struct{}
	WhyTrouble() error
}

// Take returns a spare, or else the zero value and a slot, which must be given back. At until it gives [route.ErrOverdue].
func (s *Slots[Spare]) Take(ctx context.Context, link Link, due, until time.Time) (spare Spare, err error) {
	w := s.takeOrQueue(due)
	if w == nil {
		return spare, nil
	}
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-w.served:
		return w.spare, nil
	case <-link.Trouble():
		err = link.WhyTrouble()
	case <-ctx.Done():
		err = ctx.Err()
	case <-timer.C:
		err = route.ErrOverdue
	}
	if !s.leave(w) {
		return w.spare, nil
	}
	return spare, err
}

func (s *Slots[Spare]) takeOrQueue(due time.Time) *waiter[Spare] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free > 0 {
		s.free--
		return nil
	}
	w := &waiter[Spare]{due: due, served: make(chan struct{})}
	heap.Push(&s.queue, w)
	s.queued.Add(1)
	return w
}

// leave reports false if w has been served meanwhile.
func (s *Slots[Spare]) leave(w *waiter[Spare]) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.place < 0 {
		return false
	}
	heap.Remove(&s.queue, w.place)
	s.queued.Add(-1)
	return true
}

// GiveBack frees a slot.
func (s *Slots[Spare]) GiveBack() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var none Spare
	if !s.serveLocked(none) {
		s.free++
	}
}

// Offer gives a spare to the first request in the queue, and reports whether there was one.
func (s *Slots[Spare]) Offer(spare Spare) bool {
	if s.queued.Load() == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.serveLocked(spare)
}

func (s *Slots[Spare]) serveLocked(spare Spare) bool {
	if len(s.queue) == 0 {
		return false
	}
	w := heap.Pop(&s.queue).(*waiter[Spare])
	s.queued.Add(-1)
	w.spare = spare
	close(w.served)
	return true
}

// Free is how many slots are not taken.
func (s *Slots[Spare]) Free() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.free
}
