package slots

import "time"

type waiter[Spare any] struct {
	due    time.Time
	place  int // in the queue, or -1
	spare  Spare
	served chan struct{}
}

// queue is a heap, with the waiter that is due first on top.
type queue[Spare any] []*waiter[Spare]

func (q *queue[Spare]) Len() int           { return len(*q) }
func (q *queue[Spare]) Less(i, j int) bool { return (*q)[i].due.Before((*q)[j].due) }

func (q *queue[Spare]) Swap(i, j int) {
	all := *q
	all[i], all[j] = all[j], all[i]
	all[i].place, all[j].place = i, j
}

func (q *queue[Spare]) Push(x any) {
	w := x.(*waiter[Spare])
	w.place, *q = len(*q), append(*q, w)
}

func (q *queue[Spare]) Pop() any {
	all, last := *q, len(*q)-1
	w := all[last]
	w.place, all[last], *q = -1, nil, all[:last]
	if last == 0 {
		*q = nil // a failover's queue is long
	}
	return w
}
