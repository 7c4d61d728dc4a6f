// Package watchtest compares running watches with plain reads (rule 18).
package watchtest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
)

// ShortRound is the wait of the watches that need no wake-up to be right.
const ShortRound = 200 * time.Millisecond

// longRound is the wait of the others. Only a server that wakes the poll can pass with it.
const longRound = time.Hour

// Watches run until their test ends.
type Watches struct {
	t   *testing.T
	mu  sync.Mutex
	all []*watched
}

// New returns an empty set.
func New(t *testing.T) *Watches { return &Watches{t: t} }

type watched struct {
	name     string
	options  query.Options
	read     func() (any, error)
	contents any
	err      error
	index    uint64
	repeats  int // updates at an index that had not moved
}

// Compare starts the watch four times: consistent and stale, with short rounds and long ones.
func Compare[Req, Reply any](w *Watches, name string, read func(context.Context, Req) (*Reply, error),
	watch func(context.Context, Req, ...client.WatchOption) iter.Seq2[client.Update[Reply], error], req Req,
) {
	contents := func(reply *Reply) any {
		if reply != nil {
			*any(reply).(query.Reply).QueryMeta() = query.Meta{}
		}
		return reply
	}
	for _, options := range []query.Options{
		{MaxQueryTime: ShortRound}, {MaxQueryTime: ShortRound, AllowStale: true}, {MaxQueryTime: longRound}, {MaxQueryTime: longRound, AllowStale: true},
	} {
		one := &watched{name: name, options: options, read: func() (any, error) {
			reply, err := read(w.t.Context(), req)
			return contents(reply), err
		}}
		w.all = append(w.all, one)
		polled := req
		*any(&polled).(query.Blocking).QueryOptions() = options
		var running sync.WaitGroup
		w.t.Cleanup(running.Wait)
		running.Go(func() {
			for update, err := range watch(w.t.Context(), polled, client.MinInterval(time.Millisecond)) {
				w.mu.Lock()
				if one.err = err; err == nil {
					index := any(update.Reply).(query.Reply).QueryMeta().Index
					if index == one.index {
						one.repeats++
					}
					one.index, one.contents = index, contents(update.Reply)
				}
				w.mu.Unlock()
			}
		})
	}
}

// Agree waits until each watch has what a plain read gives. For the unwoken ones, only short rounds count.
func (w *Watches) Agree(step string, unwoken ...string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		for _, one := range w.all {
			if one.options.MaxQueryTime == longRound && slices.Contains(unwoken, one.name) {
				continue
			}
			want, err := one.read()
			w.mu.Lock()
			got, watchErr := one.contents, one.err
			w.mu.Unlock()
			what := fmt.Sprintf("%s, %+v", one.name, one.options)
			assert.NoError(t, errors.Join(err, watchErr), what)
			assert.Equal(t, want, got, what)
		}
	}, 10*time.Second, 50*time.Millisecond, "after %s", step)
	time.Sleep(ShortRound / 2) // so that the next step finds the polls parked
}

// StaysIdle checks that no watch yields while nothing changes.
func (w *Watches) StaysIdle() {
	w.t.Helper()
	w.mu.Lock()
	for _, one := range w.all {
		one.repeats = 0
	}
	w.mu.Unlock()
	time.Sleep(5 * ShortRound)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, one := range w.all {
		assert.Zero(w.t, one.repeats, "updates of the idle %s, %+v", one.name, one.options)
	}
}

// CoverAll checks that no Watch method of the client c is left out.
func (w *Watches) CoverAll(c any) {
	for method := range reflect.TypeOf(c).Methods() {
		if name, ok := strings.CutPrefix(method.Name, "Watch"); ok {
			assert.True(w.t, slices.ContainsFunc(w.all, func(one *watched) bool { return one.name == name }), "%s is not compared", method.Name)
		}
	}
}

// Forget stops comparing the watches of that name.
func (w *Watches) Forget(name string) {
	w.all = slices.DeleteFunc(w.all, func(one *watched) bool { return one.name == name })
}
