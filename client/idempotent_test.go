package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/rpc"
)

var putAgain = rpc.Idempotent[putRequest, putReply](put.Name())

func TestAnIdempotentWriteIsRetriedLikeARead(t *testing.T) {
	for name, fault := range map[string]func(w *world, inUse string){
		"its reply is lost":  func(w *world, _ string) { w.LoseReply() },
		"leadership is lost": func(w *world, _ string) { w.FailAfterCommit("leadership lost while committing log") },
		"its server hangs":   func(w *world, inUse string) { w.HangCalls(inUse) },
		"its server freezes": func(w *world, inUse string) { w.Freeze(inUse) },
		"the leader freezes": func(w *world, _ string) { w.Freeze(w.Leader()) },
	} {
		t.Run(name, func(t *testing.T) {
			for method, want := range map[rpc.Method[putRequest, putReply]]rpc.Outcome{put: rpc.Unknown, putAgain: rpc.Applied} {
				inWorld(t, func(t *testing.T, w *world) {
					inUse := w.Followers()[0]
					c := w.clientOn(inUse)
					fault(w, inUse)

					r := timed(t.Context(), c, method, putRequest{})

					assert.Equal(t, want, rpc.OutcomeOf(r.err))
					assert.True(t, r.err != nil || r.took < 5*time.Second, "it took %v", r.took)
				})
			}
		})
	}
}

func TestDoubtAboutAnIdempotentWriteIsSticky(t *testing.T) {
	for name, afterwards := range map[string]func(*world, context.CancelFunc){
		"no server is left":  func(w *world, _ context.CancelFunc) { w.Kill() },
		"it is then refused": func(w *world, _ context.CancelFunc) { w.FailNext(put, 100, "Permission denied") },
		"it is cancelled":    func(_ *world, cancel context.CancelFunc) { cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			for first, want := range map[string]rpc.Outcome{"leadership lost while committing log": rpc.Unknown, "No cluster leader": rpc.NotApplied} {
				inWorldOf(t, oneServer, func(t *testing.T, w *world) {
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					c := w.clientOn(w.Leader())
					w.FailNext(put, 1, first)
					time.AfterFunc(time.Millisecond, func() { afterwards(w, cancel) })

					err := timed(ctx, c, putAgain, putRequest{}).err

					require.Error(t, err)
					assert.Equal(t, want, rpc.OutcomeOf(err), "after %q", first)
				})
			}
		})
	}
}

func TestAnIdempotentWriteFinishesBeforeItsConnectionIsLeft(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old := w.Followers()[0]
		c := w.clientOn(old)
		w.HangCalls(old)
		write := background(t.Context(), c, putAgain, putRequest{})
		time.Sleep(time.Second)

		require.NoError(t, c.SetServers([]string{w.Leader()}))
		time.Sleep(time.Millisecond)
		w.Heal()

		require.NoError(t, write().err)
		assert.Len(t, w.Requests(put), 1)
	})
}
