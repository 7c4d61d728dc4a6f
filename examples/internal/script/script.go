// Package script runs the examples' demonstrations.
package script

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Play calls run, and meanwhile takes one step after each pause. One more pause after the last, run's context ends.
func Play(ctx context.Context, pause time.Duration, steps []func(), run func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	var stepping sync.WaitGroup
	defer stepping.Wait()
	defer stop()
	stepping.Go(func() {
		for _, step := range append(slices.Clip(steps), stop) {
			select {
			case <-time.After(pause):
				step()
			case <-ctx.Done():
				return
			}
		}
	})
	return run(ctx)
}

// Cleanups lets a program take the place of the test that package clustertest expects.
type Cleanups []func()

// Helper does nothing.
func (*Cleanups) Helper() {}

// Cleanup keeps f for [Cleanups.Run].
func (c *Cleanups) Cleanup(f func()) { *c = append(*c, f) }

// Fatalf panics.
func (*Cleanups) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// Run calls the functions, the last one first.
func (c *Cleanups) Run() {
	for _, f := range slices.Backward(*c) {
		f()
	}
}
