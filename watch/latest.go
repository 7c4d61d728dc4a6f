package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/punctual/punctual/client"
)

// state is a shared watch at one moment. A consumer finds out what it has skipped by
// comparing the counts with those that it last saw, so nothing needs to queue.
type state struct {
	reply   any // a *Reply, or nil before the first
	index   uint64
	err     error // since that reply
	partial bool  // reply lacks keys that fail, as every one before it did
	ended   bool
	cause   error // of the end

	changes, resets, failures uint64
	changedAt                 time.Time
}

// latest holds the state of a shared watch, and wakes those who wait for it to change.
type latest struct {
	ctx       context.Context
	resumes   bool // the request has a MinQueryIndex, which any consumer may be comparing with
	freshness client.Freshness
	oldest    func() time.Time // of one that is made of other watches, in place of freshness

	mu      sync.Mutex
	state   state
	freshAt time.Time // as of the last reply, or of the first error since
	waiters map[chan<- struct{}]struct{}
}

func (l *latest) load() state {
	l.endIfCancelled()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

func (l *latest) status() Status {
	l.endIfCancelled()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refresh(); l.oldest != nil && !l.state.ended {
		l.freshAt = l.oldest()
	}
	return Status{Index: l.state.index, FreshAt: l.freshAt, Err: l.state.err}
}

// refresh leaves freshAt alone after an error. A source may have turned a reply into that error,
// and the poll beneath it would go on confirming a state that consumers never got.
func (l *latest) refresh() {
	if l.state.reply == nil || l.state.err != nil {
		return
	}
	if at := l.freshness.At(); at.After(l.freshAt) {
		l.freshAt = at
	}
}

func (l *latest) setReply(reply any, index uint64, changed, reset bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &l.state
	if s.ended {
		return
	}
	if changed || reset || s.err != nil {
		l.wakeAll()
	}
	s.count(changed, reset)
	s.reply, s.index, s.err = reply, index, nil
	if l.freshAt = l.freshness.At(); l.freshAt.IsZero() { // the source ignores its options
		l.freshAt = time.Now()
	}
}

// setState takes a reply and an error together, so that nobody sees the one without the other.
func (l *latest) setState(next state, changed, reset, failed bool, oldest func() time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &l.state
	if s.ended {
		return
	}
	s.reply, s.index, s.err, l.oldest = next.reply, next.index, next.err, oldest
	s.partial = next.partial
	s.count(changed, reset)
	if failed {
		s.failures++
	}
	l.wakeAll()
}

func (s *state) count(changed, reset bool) {
	if changed || reset {
		s.changes, s.changedAt = s.changes+1, time.Now()
	}
	if reset {
		s.resets++
	}
}

func (l *latest) setError(err error) { l.fail(err, nil) }

// end keeps the first reason that it is given.
func (l *latest) end(reason error) { l.fail(fmt.Errorf("%w: %w", ErrEnded, reason), reason) }

func (l *latest) endIfCancelled() {
	if l.ctx == nil || l.ctx.Err() == nil {
		return
	}
	reason := context.Cause(l.ctx)
	if !errors.Is(reason, l.ctx.Err()) {
		reason = fmt.Errorf("%w: %w", l.ctx.Err(), reason)
	}
	l.end(reason)
}

func (l *latest) fail(err, causeOfEnd error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.ended {
		return
	}
	l.refresh()
	l.state.err, l.state.ended, l.state.cause = err, causeOfEnd != nil, causeOfEnd
	l.state.failures++
	l.wakeAll()
}

// notify has each change put a value in wake, unless it is full, until stop is called.
func (l *latest) notify(wake chan<- struct{}) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiters == nil {
		l.waiters = map[chan<- struct{}]struct{}{}
	}
	l.waiters[wake] = struct{}{}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiters, wake)
	}
}

func (l *latest) wakeAll() {
	for wake := range l.waiters {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}
