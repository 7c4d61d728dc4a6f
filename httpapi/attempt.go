package httpapi

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// attempt is the [engine.Attempt] of an HTTP request.
type attempt struct {
	call *call
	link *link
	use  liveness.Request

	flight  *flight
	own     flight         // the flight of one that cannot share
	trip    *httpconn.Trip // that it has taken, unless it has joined another's flight
	wokenBy *flight        // the poll that it follows as a fresh read
	wakeAt  time.Time      // when one that has joined a poll reads for itself

	counted *atomic.Int64 // the transport's count of polls that includes it, or nil

	joined    bool
	toldBegun bool
	displaced bool
	harmless  bool // it has ended with nothing that the plain client would have taken for an error
	streaming bool // the reply's body has taken the attempt over
	failure        // what the server said, if it answered with one
}

// waitAfterFailure is the first wait after a failure that was hidden. An error makes a caller's loop start again from
// index 0, and so notice a cluster that was rebuilt. A poll with the old index notices only when its wait ends (rule 7).
const waitAfterFailure = 5 * time.Second

// waitLeftAfterFailure counts from the first attempt after the failure, or each further move would put the answer off again.
func (c *call) waitLeftAfterFailure() time.Duration {
	now := time.Now()
	c.answerBy.CompareAndSwap(nil, new(now.Add(waitAfterFailure)))
	if by := c.answerBy.Load(); by != nil {
		return max(by.Sub(now), shortestMaxWait)
	}
	return waitAfterFailure
}

func (a *attempt) LongestWait() time.Duration {
	longest := a.call.cluster.longestWait(a.link.endpoint)
	switch {
	case a.trip != nil && a.trip.IsTurn:
		return engine.NoWait
	case a.call.hidFailure():
		return min(cmp.Or(longest, waitAfterFailure), a.call.waitLeftAfterFailure())
	default:
		return longest
	}
}

// leavesWaitToServer reports whether the attempt names no wait, as its caller named none (rule 20). A later
// attempt asks for what remains of the default, unless the server's own wait is known to be shorter.
func (a *attempt) leavesWaitToServer() bool {
	return a.call.request.OwnWait && a.LongestWait() == 0 && (a.call.sent == 0 || a.call.cluster.shortOwnWait.Load())
}

func (a *attempt) Send(_ context.Context, wait time.Duration, stale bool) (string, error) {
	region := a.call.request.region()
	err := a.use.BeginSend(region)
	switch {
	case err != nil:
	case !a.joined:
		err = a.send(wait, stale)
	case wait == 0 && !a.wakeAt.IsZero(): // its deadline has just come, and a poll's answer must not pass for a read's
		a.harmless, err = true, route.ErrWoken
	}
	if a.call.sent++; err == nil && wait > 0 {
		if a.counted = &a.call.transport.parked; a.joined {
			a.counted = &a.call.transport.shared
		}
		a.counted.Add(1)
	}
	return region, err
}

func (a *attempt) send(wait time.Duration, stale bool) error {
	c, r, f, config := a.call, a.call.request, a.flight, a.call.transport.config
	f.ownWait = wait > 0 && a.leavesWaitToServer()
	req, err := a.newRequest(r.query(wait, f.ownWait, stale))
	if err != nil {
		return route.Permanent(err)
	}
	terms := httpconn.Terms{Wait: wait, Writes: r.Kind == rpc.KindWrite, Stream: r.stream, MaxBytes: config.MaxReplyBytes, Account: c.account}
	if f.ownWait {
		terms.Wait = 2 * r.Wait // the most that a server allows by default
	}
	if config.MaxWait > 0 && r.Kind == rpc.KindQuery && !r.MayBeQuiet {
		wait = cmp.Or(wait, config.MaxWait)
		f.giveUpAt = time.Now().Add(wait + dialect.MaxJitter(wait) + config.KeepAlive)
	}
	f.arrivals = c.transport.arrivals.Load()
	a.trip.Send(req, terms)
	f.settle(a.trip)
	return nil
}

// newRequest returns the caller's own if that will do. A copy shares its header, which is only read.
func (a *attempt) newRequest(query string) (*http.Request, error) {
	c, original := a.call, a.call.request.original
	asked := firstValue(original.Header, "Accept-Encoding")
	uncompress := asked != "identity" && (a.trip.IsTurn || a.link.isLocal && asked != "")
	if u := original.URL; original.Body == nil && !uncompress && query == u.RawQuery && a.link.isAt(u) && u.Path == c.request.path {
		return original, nil
	}
	req := new(*original)
	if req.URL = a.link.endpoint.URL(c.request.path, query); req.Host == original.URL.Host {
		req.Host = ""
	}
	if uncompress {
		req.Header = http.Header{}
		maps.Copy(req.Header, original.Header)
		req.Header["Accept-Encoding"] = []string{"identity"}
	}
	return req, c.body.attach(req)
}

func (a *attempt) Repeat() {
	a.use.Repeat()
	a.link.wake()
}

// answer gives the caller a reply of its own, if others may have the same.
func (a *attempt) answer() answer {
	trip := a.flight.trip
	reply := trip.Reply
	if a.flight.isShared() {
		reply = new(*reply)
		reply.Header = reply.Header.Clone()
	}
	reply.Request = a.call.request.original
	a.call.hold(trip.Charge())
	return answer{trip: trip, reply: reply}
}

func (a *attempt) Take(context.Context) (engine.Reply, error) {
	c, f := a.call, a.flight
	c.answer, c.lastFailure = a.answer(), answer{}
	a.harmless = true
	c.failedDials.Store(c.cluster.failedDials.Load())
	c.unanswered.Store(false)
	c.answerBy.Store(nil)
	if a.streaming = f.trip.Open; a.streaming {
		c.stream = a
		a.use.EndSend(true)
	}
	if f.trip.IsTurn {
		c.lastTurn = f.trip.Turn
	}
	reply := describeReply(c.request, &c.answer)
	if reply.Meta.Index == c.request.Index && !reply.NamesNoLeader { // a poll that takes turns is never parked
		c.freshness.NoteAnswer()
	}
	reply.Paced = a.joined || f.trip.IsTurn || a.wokenBy != nil
	if poll := cmp.Or(a.wokenBy, f); c.request.OwnWait && poll.hasEnded() && poll.ownWait && reply.Meta.Index == c.request.Index {
		short := time.Since(poll.trip.Start) < c.request.Wait // then it ends for all who share it
		c.cluster.shortOwnWait.Store(short)
		reply.WaitedInFull = short
	}
	return reply, nil
}

func (a *attempt) Diagnose(_ context.Context, err error, _ time.Time) (engine.Finding, error) {
	if a.err != nil && a.isFresh() {
		a.call.lastFailure = a.answer()
	}
	switch {
	case a.noRegion && a.call.request.region() != "":
		return engine.NoPath, err
	case a.final:
		return engine.Final, err
	case a.blameless, a.joined && !errors.Is(err, rpc.ErrTooLarge): // one failure counts once
		return engine.Blameless, err
	default:
		return engine.NoFinding, err
	}
}

// Close judges the outcome only when the request has been given up, and nothing more of it can be written.
func (a *attempt) Close() rpc.Outcome {
	if a.counted != nil {
		a.counted.Add(-1)
		a.counted = nil
	}
	if !a.harmless {
		a.call.unanswered.Store(true)
	}
	if a.displaced {
		a.call.hasDisplaced.Store(false)
	}
	if !a.streaming {
		a.end()
	}
	if a.refused || a.trip == nil || !a.trip.MayHaveArrived() {
		return rpc.NotApplied
	}
	return rpc.Unknown
}

func (a *attempt) end() {
	a.leaveFlight()
	a.use.EndSend(a.trip == nil || !a.trip.MayLinger()) // rule 10
	a.use.End()
}
