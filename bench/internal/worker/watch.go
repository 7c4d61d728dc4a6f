package worker

import (
	"context"
	"sync"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/workload"
)

// Watch starts the client's one watch of the list.
func (c *Client) Watch(ctx context.Context) error {
	_, err := call[None](ctx, c.Process, "Client.Watch", None{})
	return err
}

// Await returns once the watch has reached the index, with the number of states that it has seen.
func (c *Client) Await(ctx context.Context, index uint64) (int, error) {
	return call[int](ctx, c.Process, "Client.Await", index)
}

// Sum is that of the watch's last state.
func (c *Client) Sum(ctx context.Context) (workload.Sum, error) {
	return call[workload.Sum](ctx, c.Process, "Client.Sum", None{})
}

type watched struct {
	changed *sync.Cond
	states  int
	index   uint64
	sum     func() workload.Sum
	err     error
}

func (c *clientRole) Watch(None, *None) error {
	w := &c.watched
	w.changed = sync.NewCond(&c.mu)
	update := func(set func()) {
		c.mu.Lock()
		defer c.mu.Unlock()
		set()
		w.changed.Broadcast()
	}
	go func() {
		err := c.client.(contender.Watcher).Watch(c.ctx, func(index uint64, sum func() workload.Sum) {
			update(func() { w.states, w.index, w.sum = w.states+1, index, sum })
		})
		update(func() { w.err = err })
	}()
	return nil
}

func (c *clientRole) Await(index uint64, states *int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.watched.index < index && c.watched.err == nil {
		c.watched.changed.Wait()
	}
	*states = c.watched.states
	return c.watched.err
}

func (c *clientRole) Sum(_ None, sum *workload.Sum) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	*sum = c.watched.sum()
	return nil
}
