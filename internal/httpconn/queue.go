package httpconn

import (
	"container/heap"
	"context"
	"time"
)

// waiter is a request in a queue.
type waiter struct {
	Need
	ctx    context.Context
	served chan struct{}
	trip   *Trip
	err    error

	queue *queue // nil once it has left
	place int
	at    time.Time
}

// queue is a heap, with the earliest first.
type queue []*waiter

func (q *queue) push(w *waiter, at time.Time) {
	w.queue, w.at = q, at
	heap.Push(q, w)
}

func (q *queue) remove(w *waiter) {
	heap.Remove(q, w.place)
	w.queue = nil
}

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].at.Before((*q)[j].at) }

func (q *queue) Swap(i, j int) {
	all := *q
	all[i], all[j] = all[j], all[i]
	all[i].place, all[j].place = i, j
}

func (q *queue) Push(x any) {
	w := x.(*waiter)
	w.place, *q = len(*q), append(*q, w)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	(*q)[last], *q = nil, (*q)[:last]
	return nil
}
