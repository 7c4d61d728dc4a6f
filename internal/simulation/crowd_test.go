package simulation

import (
	"context"
	"sync"
	"time"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// A crowd makes polls in waves, and abandons each wave before the next.
const (
	waves      = 14
	waveSize   = 100
	waveLength = 100 * time.Millisecond
)

var crowdMethod = rpc.Query[getRequest, getReply]("Sim.Crowd")

func (w *world) crowd(ctx context.Context, callers *sync.WaitGroup) (steps []step) {
	if w.crowdAt == 0 {
		return nil
	}
	clustertest.HandleQuery(w.table, crowdMethod, func(int, *getRequest) (*getReply, error) { return &getReply{}, nil })
	size := waveSize
	if w.over == overHTTP { // each poll costs a connection
		size /= 10
	}
	wave := func() {
		w.locked(func() { w.enter(abandon, w.current().servers) })
		ctx, cancel := context.WithCancel(context.WithValue(ctx, callKey{}, crowdMethod))
		time.AfterFunc(waveLength/2, cancel)
		for i := range uint64(size) {
			callers.Go(func() {
				_, _ = w.client.get(ctx, crowdMethod, getRequest{query.Options{MinQueryIndex: 1<<40 + uint64(w.now()) + i, AllowStale: true}})
			})
		}
	}
	for i := range time.Duration(waves) {
		steps = append(steps, step{w.crowdAt + i*waveLength, wave})
	}
	return steps
}
