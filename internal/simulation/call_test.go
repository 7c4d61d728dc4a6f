package simulation

import (
	"context"
	"errors"
	"slices"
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
	resumed  moment                // after its pause; guarded by the world
	ended    []client.AttemptEvent // guarded by the world

	// What the caller saw.
	index   uint64 // the MinQueryIndex that it sent
	end     moment
	err     error
	results []result // one for a poll or a read that succeeded; all that a watch yielded
	written uint64
	log     []entry

	// What the servers saw.
	requests []request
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

// givesUpAt is when a poll ends without an answer.
func (c *call) givesUpAt() moment { return min(max(c.deadline(), c.resumed)+grace, c.contextEnd()) }

// refusedUntil is when the servers made the last of c's planned refusals.
func (c *call) refusedUntil() moment {
	switch {
	case c.refusals == 0:
		return 0
	case c.refusals > len(c.requests):
		return never
	}
	return c.requests[c.refusals-1].at
}

// failures counts c's attempts that may count against a server (rule 14).
func (c *call) failures() int {
	return count(c.ended, func(e client.AttemptEvent) bool {
		harmless := []error{nil, context.Canceled, context.DeadlineExceeded, client.ErrSuperseded, rpc.ErrNoLeader}
		return c.incurable == "" && !slices.ContainsFunc(harmless, func(err error) bool { return errors.Is(e.Err, err) })
	})
}

// failsTrials reports whether c could have made a trial between two moments, which no server would have served.
func (c *call) failsTrials(from, to moment) bool {
	return (c.refusals > 0 || c.incurable != "" || c.spoil != "" || c.contextEnd() <= min(to, c.end)) && c.at <= to && from <= c.end
}

func (c *call) answeredBy(t moment) bool { return c.err == nil && c.end <= t }

// unchanged reports whether a poll returned the index that it sent.
func (c *call) unchanged() bool { return c.err == nil && c.results[0].reply.Index == c.index }

// unavailable reports whether c gave up before its context ended.
func (c *call) unavailable() bool {
	return errors.Is(c.err, rpc.ErrUnavailable) && c.end < c.contextEnd()
}

// inDoubt reports whether c is a write that may have applied.
func (c *call) inDoubt() bool { return c.kind == write && rpc.OutcomeOf(c.err) == rpc.Unknown }

// serverSaid is the server's text in c's error, if there is any.
func (c *call) serverSaid() string {
	if said, ok := errors.AsType[*rpc.ServerError](c.err); ok {
		return said.Message
	}
	return ""
}

// failedOn is the server that c's error names, if any.
func (c *call) failedOn() string {
	if failed, ok := errors.AsType[*rpc.Error](c.err); ok {
		return failed.Server
	}
	return ""
}

// replies are the results that are no errors.
func (c *call) replies() []result {
	return slices.DeleteFunc(slices.Clone(c.results), func(r result) bool { return r.err != nil })
}

// latest returns the index of the last update that a watch had yielded by t, or 0.
func (c *call) latest(t moment) (index uint64) {
	for _, r := range c.results {
		if r.at <= t && r.err == nil {
			index = r.reply.Index
		}
	}
	return index
}

// source returns the run of the handler that made reply.
func (c *call) source(reply *getReply) (served, bool) {
	if o := reply.Origin; o.decodes == 1 && o.run < len(c.served) && c.served[o.run].version == o.version {
		return c.served[o.run], true
	}
	return served{}, false
}

// lastWaitEnded is when a handler last ran for a request of c's that blocks.
func (c *call) lastWaitEnded() (at moment) {
	for _, s := range c.served {
		if s.options.MinQueryIndex > 0 {
			at = s.at
		}
	}
	return at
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
