package simulation

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// call is a planned call and what became of it.
type call struct {
	callPlan
	id     int
	method clustertest.Method
	get    rpc.QueryMethod[getRequest, getReply]
	put    rpc.Method[putRequest, putReply]

	cancel   context.CancelFunc
	attempts atomic.Int32
	ended    []client.AttemptEvent // guarded by the world

	// What the caller saw.
	index   uint64 // the MinQueryIndex that it sent
	end     moment
	err     error
	results []result // one for a poll or a read that succeeded; all that a watch yielded
	written uint64
	log     []entry

	// What the servers saw.
	requests []clustertest.Request
	served   []served
	applied  []uint64
}

type result struct {
	at    moment
	reply *getReply
	reset bool
	err   error
}

// deadline is the contract's T.
func (c *call) deadline() moment { return c.at + c.wait }

// contextEnd is when the caller's context ends.
func (c *call) contextEnd() moment {
	if after := c.cancelAfter + c.deadlineAfter; after > 0 {
		return c.at + after
	}
	return never
}

func (w *world) tell(c *call, format string, args ...any) {
	w.locked(func() { c.log = append(c.log, entry{w.now(), "    " + format, args}) })
}

func (w *world) perform(ctx context.Context, c *call) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, callKey{}, c))
	defer cancel()
	c.cancel = cancel
	if c.cancelAfter > 0 {
		defer time.AfterFunc(c.cancelAfter, cancel).Stop()
	}
	if c.deadlineAfter > 0 {
		ctx, cancel = context.WithTimeout(ctx, c.deadlineAfter)
		defer cancel()
	}
	switch index := int(w.cluster.Index()) + c.offset; c.kind {
	case poll:
		c.index = uint64(max(index, 1))
	case watch:
		c.index = uint64(max(index, 0))
	}
	req := getRequest{query.Options{MinQueryIndex: c.index, MaxQueryTime: c.wait, AllowStale: c.stale}}
	w.tell(c, "call %d begins with index %d: %+v", c.id, c.index, c.callPlan)

	var err error
	switch c.kind {
	case write:
		c.written, err = w.client.put(ctx, c.put)
	case watch:
		for u, err := range client.Watch(ctx, w.client.(rpcCaller).Client, c.get, req) {
			if ctx.Err() == nil {
				c.results = append(c.results, result{w.now(), u.Reply, u.Reset, err})
				w.tell(c, "the watch yields %+v, reset %t, error %v", u.Reply, u.Reset, err)
			}
		}
	default:
		var reply *getReply
		if reply, err = w.client.get(ctx, c.get, req); err == nil {
			c.results = []result{{at: w.now(), reply: reply}}
			w.tell(c, "the reply is %+v", reply)
		}
	}
	w.tell(c, "call %d ends: %v", c.id, err)
	w.locked(func() { c.end, c.err = w.now(), err })
}
