package httpapi_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// lastingContext never ends, and counts the contexts made from it that have not been cancelled.
type lastingContext struct {
	context.Context
	done     chan struct{}
	children atomic.Int32
	made     atomic.Int32
}

func (c *lastingContext) Done() <-chan struct{} { return c.done }

func (c *lastingContext) AfterFunc(func()) (stop func() bool) {
	c.children.Add(1)
	c.made.Add(1)
	return sync.OnceValue(func() bool { return c.children.Add(-1) >= 0 })
}

func TestAFailedAttemptLeavesNothingInTheCallersContext(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ctx := &lastingContext{Context: context.Background(), done: make(chan struct{})}
		c := w.client()
		poll := background(func() result {
			return send(c, w.request(http.MethodGet, "/v1/jobs?index=10&wait=12s", nil).WithContext(ctx))
		})
		time.Sleep(6 * time.Second)
		w.a.kill()
		assertPunctual(t, 12*time.Second, poll())
		assert.NoError(t, send(c, w.request(http.MethodGet, "/v1/event/stream", nil).WithContext(ctx)).err)

		synctest.Wait()
		assert.Positive(t, ctx.made.Load())
		assert.Zero(t, ctx.children.Load())
	})
}
