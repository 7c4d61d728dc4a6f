package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/punctual/punctual/internal/route"
)

// This file is the attempts that a call keeps open while it does something else. There are few, since
// the call goes back to one rather than ask its server the same again.

// watchers wait for the open attempts, a goroutine to each. The first answer ends the call's context.
type watchers struct {
	running sync.WaitGroup
	cancel  context.CancelFunc
}

// watchOpen must be followed by stopWatching, before the call touches an open attempt.
func (c *Call) watchOpen() {
	if !slices.ContainsFunc(c.open, (*attempt).mayBeAnswered) {
		return
	}
	ctx, w := c.caller, new(watchers)
	ctx, w.cancel = context.WithCancel(ctx)
	c.ctx, c.watchers = ctx, w
	for _, a := range c.open {
		if a.mayBeAnswered() {
			w.running.Go(func() { c.watch(ctx, a, w) })
		}
	}
}

// mayBeAnswered is false on a silent connection too: the router tells when that speaks again.
func (a *attempt) mayBeAnswered() bool { return !a.closed && !a.unread && a.Kind != Silent }

func (c *Call) watch(ctx context.Context, a *attempt, w *watchers) {
	err := route.ErrRepeat
	for errors.Is(err, route.ErrSilent) || errors.Is(err, route.ErrRepeat) { // the call is asking elsewhere already
		err = a.wire.Wait(ctx, a.due, c.state.Round.Limit())
	}
	switch {
	case err == nil, errors.Is(err, route.ErrBegun):
		w.cancel()
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return
	default:
		c.closeAttempt(a, err) // at once, so that it holds no connection open
	}
	a.unread, a.waitErr = true, err
}

// stopWatching returns an open attempt that has been answered, if there is one.
func (c *Call) stopWatching() *attempt {
	if w := c.watchers; w != nil {
		w.cancel()
		w.running.Wait()
		c.ctx, c.watchers = c.caller, nil
	}
	return c.takeOpen(func(a *attempt) bool { return a.unread && !a.closed })
}

// firstAnswered stops the watchers when the loop's own attempt has ended with err. If that
// or an open one has been answered, it returns that one and drops the other.
func (c *Call) firstAnswered(own *attempt, err error) *attempt {
	first, second := c.stopWatching(), own
	if first == nil {
		return own
	} else if err == nil {
		first, second = own, first
	}
	c.dropAttempt(second, errOutrun)
	return first
}

// awaitOpen waits until an open attempt is answered, or all have failed, and returns the one to decide on.
func (c *Call) awaitOpen() *attempt {
	if c.watchOpen(); c.watchers != nil {
		c.watchers.running.Wait()
	}
	if answered := c.stopWatching(); answered != nil {
		return answered
	}
	return c.takeOpen(func(a *attempt) bool { return a.Kind != Silent })
}

// takeOpen removes and returns the latest open attempt that passes the test, or nil.
func (c *Call) takeOpen(test func(*attempt) bool) *attempt {
	for i, a := range slices.Backward(c.open) {
		if test(a) {
			c.open = slices.Delete(c.open, i, i+1)
			return a
		}
	}
	return nil
}

// dropOpen closes the open attempts that are outdated at that level.
func (c *Call) dropOpen(level Drop, why error) {
	c.open = slices.DeleteFunc(c.open, func(a *attempt) bool {
		drop := level == DropAll || level == DropPolls && a.Kind != Displaced || a.Wait == 0
		if drop {
			c.dropAttempt(a, why)
		}
		return drop
	})
}

// hasOpenRead may be called while the open attempts are watched.
func (c *Call) hasOpenRead() bool {
	return slices.ContainsFunc(c.open, func(a *attempt) bool { return a.Wait == 0 })
}

// takesAnswerBeside reports whether waiting for the open attempts could bring anything.
func (c *Call) takesAnswerBeside() bool {
	return slices.ContainsFunc(c.open, func(a *attempt) bool { return a.Kind != Silent })
}
