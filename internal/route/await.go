package route

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/rpc"
)

// Await waits for a session. At due it cuts the backoff between dials short, and
// at until it gives up with [ErrOverdue].
func (r *Router) Await(ctx context.Context, due, until time.Time) (*Session, error) {
	return r.await(ctx, due, until, nil)
}

func (r *Router) await(ctx context.Context, due, until time.Time, giveUp <-chan struct{}) (*Session, error) {
	wakeAt := until
	if time.Now().Before(due) {
		wakeAt = due
	}
	timer := time.NewTimer(time.Until(wakeAt))
	defer timer.Stop()
	for {
		s, wakeup, err := r.addWaiter()
		if wakeup == nil {
			return s, err
		}
		select {
		case <-wakeup.fired:
			err = wakeup.err
		case <-ctx.Done():
			err = ctx.Err()
		case <-giveUp:
			err = ErrOverdue
		case <-timer.C:
			if time.Now().Before(until) {
				r.hurry()
				timer.Reset(time.Until(until))
			} else {
				err = ErrOverdue
			}
		}
		r.mu.Lock()
		r.waiters--
		r.mu.Unlock()
		if err != nil {
			return nil, err
		}
	}
}

// AwaitOnce is Await for a caller that must hear of an outage. It has the servers dialled at once,
// and gives up with [ErrOverdue] when they have all failed, or at until. One that is known to be silent gets only a moment.
func (r *Router) AwaitOnce(ctx context.Context, until time.Time) (*Session, error) {
	r.mu.Lock()
	if r.nextDial = (time.Time{}); r.search != nil {
		notify(r.search.hurry)
	}
	failed, s := r.allFailed, r.current.Load()
	r.mu.Unlock()
	if soon := time.Now().Add(HeadStart); soon.Before(until) && (s != nil && errors.Is(s.Link.Unusable(), ErrSilent) || r.servers.anyTimedOut()) {
		until = soon
	}
	return r.await(ctx, until, until, failed)
}

// addWaiter returns a session, or else counts the caller as waiting for one.
func (r *Router) addWaiter() (*Session, *Wakeup, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, nil, rpc.ErrClosed
	}
	if s := r.current.Load(); s != nil {
		switch why := s.Link.Unusable(); {
		case why == nil:
			return s, nil, nil
		case !errors.Is(why, ErrSilent):
			r.dropLocked(s)
		case r.search == nil || r.search.move != nil: // it stays in place until another answers (rule 17)
			r.noteEndLocked(s)
		}
	}
	r.waiters++
	if r.search == nil {
		r.startSearchLocked(nil)
	}
	return nil, r.wakeup.Load(), nil
}

// hurry ends the backoff for a poll that is due. It does so at most once a
// second, or the deadlines of many polls would make a hot loop of dials.
func (r *Router) hurry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.search != nil && time.Since(r.hurriedAt) >= time.Second {
		r.hurriedAt, r.nextDial = time.Now(), time.Time{} // also for a new search, should this one end just now
		notify(r.search.hurry)
	}
}
