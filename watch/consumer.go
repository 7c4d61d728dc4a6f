package watch

import (
	"context"
	"time"
)

// event is an error, or else says that the watches have changed. The reply is the last watch's.
type event struct {
	reply any
	reset bool
	err   error
}

// consumer is one loop over one or more shared watches. It runs on its caller's goroutine.
type consumer struct {
	options
	cursors      []cursor
	started      bool      // a state has been yielded
	pendingSince time.Time // when it found a change that it has not yielded yet
}

// cursor is what a consumer has been told of one watch.
type cursor struct {
	watch           *latest
	now             state // as last read
	changes, resets uint64
	failure         uint64 // the count at the last error yielded since a state, or 0
}

func follow(ctx context.Context, watches []Watch, opts []Option, yield func(event) bool) {
	c, err := newConsumer(watches, opts)
	if ctx == nil {
		err = errNilContext
	}
	if err != nil {
		yield(event{err: err})
		return
	}
	wake := make(chan struct{}, 1)
	for _, w := range watches {
		defer w.shared().notify(wake)()
	}
	send := func(e event) bool { return ctx.Err() == nil && yield(e) }

	// Errors and states take turns, so that a stream of one cannot hide the other from a slow consumer.
	for ctx.Err() == nil && c.yieldErrors(send) {
		var due <-chan time.Time
		if delay, pending := c.pending(); pending && delay > 0 {
			due = time.After(delay)
		} else if pending {
			if !send(c.take()) {
				return
			}
			continue
		}
		select {
		case <-wake:
		case <-due:
		case <-ctx.Done():
		}
	}
}

func newConsumer(watches []Watch, opts []Option) (*consumer, error) {
	if err := checkWatches(watches); err != nil {
		return nil, err
	}
	c := &consumer{cursors: make([]cursor, len(watches))}
	for _, apply := range opts {
		if apply == nil {
			continue
		}
		if err := apply(&c.options); err != nil {
			return nil, err
		}
	}
	for i, w := range watches {
		now := w.shared().load()
		if now.ended { // as in Get, a newcomer is not given a state that nothing keeps up to date
			c.cursors[i].changes = now.changes
		}
		if !w.shared().resumes { // then it has no earlier index to compare with
			c.cursors[i].resets = now.resets
		}
		c.cursors[i].watch = w.shared()
	}
	return c, nil
}

// read loads every watch, and reports whether they all have a state.
func (c *consumer) read() (complete bool) {
	complete = true
	for i := range c.cursors {
		cur := &c.cursors[i]
		cur.now = cur.watch.load()
		complete = complete && cur.now.reply != nil && (!c.whole || !cur.now.partial)
	}
	return complete
}

// yieldErrors reports whether the loop goes on. An error waits for the state that came before it.
func (c *consumer) yieldErrors(yield func(event) bool) bool {
	complete := c.read()
	for i := range c.cursors {
		cur := &c.cursors[i]
		if cur.now.err == nil || cur.now.failures == cur.failure || complete && cur.now.changes != cur.changes {
			continue
		}
		cur.failure = cur.now.failures
		if !yield(event{err: cur.now.err}) || cur.now.ended {
			return false
		}
		complete = c.read() // the consumer may have taken long
	}
	return true
}

// pending reports whether there is a state to yield, and how much longer it is held back.
func (c *consumer) pending() (delay time.Duration, pending bool) {
	if !c.read() {
		return 0, false
	}
	var lastChange time.Time
	urgent := !c.started
	for _, cur := range c.cursors {
		recovered := cur.failure != 0 && cur.now.err == nil
		pending = pending || recovered || cur.now.changes != cur.changes
		urgent = urgent || cur.now.ended
		if cur.now.changedAt.After(lastChange) {
			lastChange = cur.now.changedAt
		}
	}
	if !pending || urgent {
		c.pendingSince = time.Time{}
		return 0, pending
	}
	if c.pendingSince.IsZero() {
		c.pendingSince = time.Now()
	}
	return c.delay(c.pendingSince, lastChange), true
}

// take marks the states that were last read as yielded.
func (c *consumer) take() (e event) {
	c.started, c.pendingSince = true, time.Time{}
	for i := range c.cursors {
		cur := &c.cursors[i]
		e = event{reply: cur.now.reply, reset: cur.now.resets != cur.resets}
		cur.changes, cur.resets, cur.failure = cur.now.changes, cur.now.resets, 0
	}
	return e
}
