package interop_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// outcome is how a poller ended.
type outcome struct {
	ended  time.Time // zero if it was stopped first
	errors []error
}

// after is how long after since the poller ended. It is very long for one that never did.
func (o outcome) after(since time.Time) time.Duration {
	if o.ended.IsZero() {
		return never
	}
	return o.ended.Sub(since)
}

const never = 1000 * time.Hour

func seconds(d time.Duration) string {
	if d == never {
		return "never"
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// pollers run the loop that programs on the official clients have: after an error, sleep a second and ask again.
type pollers struct {
	t       *testing.T
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func newPollers(t *testing.T) *pollers {
	p := &pollers{t: t}
	p.ctx, p.stop = context.WithCancel(t.Context())
	t.Cleanup(p.running.Wait)
	return p
}

// finish waits for the pollers, and stops those that are left at limit. Their outcomes can then be read.
func (p *pollers) finish(limit time.Time) {
	defer time.AfterFunc(time.Until(limit), p.stop).Stop()
	p.running.Wait()
}

func (p *pollers) start(poll func() (done bool, err error)) *outcome {
	o := new(outcome)
	p.running.Go(func() {
		for p.ctx.Err() == nil {
			switch done, err := poll(); {
			case err == nil && done:
				o.ended = time.Now()
				return
			case err != nil && p.ctx.Err() == nil:
				o.errors = append(o.errors, err)
				time.Sleep(time.Second)
			}
		}
	})
	return o
}

// idle polls for something that does not change, until it has an answer.
func (p *pollers) idle(s store, index uint64, wait time.Duration) *outcome {
	return p.start(func() (bool, error) {
		got, err := s.idle(p.ctx, index, wait)
		if err == nil {
			assert.Equal(p.t, index, got, "the index of an idle poll")
		}
		return true, err
	})
}

// watch polls watchedKey, five minutes at a time, until it has the value "new".
func (p *pollers) watch(s store) *outcome {
	var index uint64
	return p.start(func() (bool, error) {
		value, next, err := s.get(p.ctx, watchedKey, index, 5*time.Minute)
		if err == nil {
			index = next
		}
		return value == "new", err
	})
}

func idleIndex(t *testing.T, s store) uint64 {
	t.Helper()
	index, err := s.idle(t.Context(), 0, 0)
	require.NoError(t, err)
	return index
}

// assertPunctual checks that an idle poll ended at its deadline, or at most late after it.
func assertPunctual(t *testing.T, o *outcome, deadline time.Time, late time.Duration) {
	t.Helper()
	assert.Empty(t, o.errors)
	assert.GreaterOrEqual(t, o.after(deadline), time.Duration(0), "the poll is early")
	assert.LessOrEqual(t, o.after(deadline), within(late), "the poll is late")
}
