package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// attempt is the [engine.Attempt] of an HTTP request. It has a connection to itself.
type attempt struct {
	call     *call
	link     *link
	use      liveness.Request
	conn     *conn
	trip     *roundTrip         // nil until it is sent
	release  context.CancelFunc // of a stream's request
	giveUpAt time.Time          // under MaxWait

	ownWait   bool // the server chooses how long it blocks
	toldBegun bool
	taken     bool
	streaming bool // the reply's body has taken the attempt over
	failure        // what the server said, if it answered with one
}

// waitAfterFailure is the first wait after a failure that was hidden. An error makes a caller's loop start again from
// index 0, and so notice a cluster that was rebuilt. A poll with the old index notices only when its wait ends (rule 7).
const waitAfterFailure = 5 * time.Second

func (a *attempt) LongestWait() time.Duration {
	longest := a.call.cluster.longestWait(a.link.endpoint)
	if a.call.hidFailure() {
		return min(cmp.Or(longest, waitAfterFailure), waitAfterFailure)
	}
	return longest
}

// leavesWaitToServer reports whether the attempt names no wait, as its caller named none (rule 20). A later
// attempt asks for what remains of the default, unless the server's own wait is known to be shorter.
func (a *attempt) leavesWaitToServer() bool {
	return a.call.request.OwnWait && a.LongestWait() == 0 && (a.call.sent == 0 || a.call.cluster.shortOwnWait.Load())
}

func (a *attempt) Send(_ context.Context, wait time.Duration, stale bool) (string, error) {
	r, config := a.call.request, a.call.transport.config
	if err := a.use.BeginSend(r.region()); err != nil {
		return r.region(), err
	}
	ctx := context.WithoutCancel(r.original.Context()) // an attempt that is given up closes its connection
	if r.stream {
		ctx, a.release = context.WithCancel(r.original.Context())
	}
	req := r.original.WithContext(ctx) // a copy; the header is shared, and only read
	a.ownWait = wait > 0 && a.leavesWaitToServer()
	req.URL = a.link.endpoint.url(r.path, r.query(wait, a.ownWait, stale))
	a.call.sent++
	if req.Host == r.original.URL.Host {
		req.Host = ""
	}
	if err := a.call.body.attach(req); err != nil {
		return r.region(), route.Permanent(err)
	}
	a.conn.socket.setCarriesWrite(r.Kind == rpc.KindWrite)
	a.trip = startRoundTrip(a.conn, req, wait, r.stream, config.MaxReplyBytes)
	if config.MaxWait > 0 && r.Kind == rpc.KindQuery && !r.MayBeQuiet {
		if wait == 0 {
			wait = config.MaxWait
		}
		a.giveUpAt = a.trip.start.Add(wait + wait/16 + config.KeepAlive)
	}
	return r.region(), nil
}

func (a *attempt) Wait(ctx context.Context, until, limit time.Time) error {
	w := liveness.Wait{Until: until, Limit: limit}
	capped := !a.giveUpAt.IsZero() && a.giveUpAt.Before(until)
	if capped {
		w.Until = a.giveUpAt
	}
	timer := a.conn.timer
	timer.Reset(time.Until(w.Until))
	defer timer.Stop()
	for {
		woken := a.link.nextWake()
		if a.trip.finished() { // first, so that a reply is not lost with the link that brought it
			return a.result()
		}
		if !a.toldBegun && a.trip.isLongSuccess() {
			a.toldBegun = true
			return route.ErrBegun
		}
		if err := a.use.Interruption(a.trip.begun()); err != nil {
			return err
		}
		select {
		case <-a.conn.changed:
		case <-woken:
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
			if err := a.extend(&w); err != nil && capped {
				return fmt.Errorf("%w: no answer within MaxWait", rpc.ErrUnavailable)
			} else if err != nil {
				return err
			}
			timer.Reset(time.Until(w.Until))
		}
	}
}

func (a *attempt) Repeat() {
	a.use.Repeat()
	a.conn.notify()
}

// extend gives more time to a reply that is arriving, or that the link or a pause has held up.
func (a *attempt) extend(w *liveness.Wait) error {
	if before := w.Until; a.trip.begun() {
		if w.Cover(a.trip.lastProgress().Add(a.link.KeepAlive())); w.Until.After(before) {
			return nil
		}
	}
	return w.Extend(a.link.Monitor)
}

// result returns the error that the finished round trip stands for, if it stands for one.
func (a *attempt) result() error {
	trip, r := a.trip, a.call.request
	var err error
	switch {
	case errors.Is(trip.err, rpc.ErrTooLarge):
		return trip.err
	case trip.err != nil && a.link.Err() != nil:
		return a.link.Err()
	case trip.err != nil:
		if r.original.Context().Err() == nil {
			a.link.closeIdle(0) // whatever ended this connection may have ended those
		}
		// The text is kept and the type is not: callers should never have to match an EOF.
		err = fmt.Errorf("%w: the connection ended without a whole reply (%s)", rpc.ErrUnavailable, trip.err.Error())
		a.blameless = a.link.keepsProbing() && time.Since(trip.start) < route.SettledAfter // a limit on connections
	default:
		if a.failure = failureOf(r, trip); a.err == nil {
			return nil
		}
		err = a.err
	}
	if trip.mayHaveBeenCut() {
		a.blameless = a.call.cluster.noteCut(a.link.endpoint, trip.start) || a.blameless
	}
	return err
}

func (a *attempt) Take(context.Context) (engine.Reply, error) {
	c, trip := a.call, a.trip
	c.answer, c.lastFailure, trip.reply.Request = trip, nil, c.request.original
	c.failedDials, a.taken = c.cluster.failedDials.Load(), true
	c.unanswered.Store(false)
	if a.streaming = trip.open; a.streaming {
		c.stream = a
		a.use.EndSend(true)
		a.conn.socket.setCarriesWrite(false)
	}
	reply := describeReply(c.request, trip)
	if reply.WaitedInFull = a.ownWait; a.ownWait && reply.Meta.Index == c.request.Index {
		c.cluster.shortOwnWait.Store(time.Since(trip.start) < c.request.Wait)
	}
	return reply, nil
}

func (a *attempt) Diagnose(_ context.Context, err error, _ time.Time) (engine.Finding, error) {
	if a.err != nil {
		a.call.lastFailure, a.trip.reply.Request = a.trip.reply, a.call.request.original
	}
	switch {
	case a.noRegion && a.call.request.region() != "":
		return engine.NoPath, err
	case a.final:
		return engine.Final, err
	case a.blameless:
		return engine.Blameless, err
	default:
		return engine.NoFinding, err
	}
}

// Close judges the outcome only when the connection of a request without a reply is closed, and nothing more can be written to it.
func (a *attempt) Close() rpc.Outcome {
	if !a.taken {
		a.call.unanswered.Store(true)
	}
	outcome := rpc.NotApplied
	switch {
	case a.streaming:
		return rpc.Unknown
	case a.conn == nil:
	case a.trip == nil:
		a.conn.Release()
		a.link.keepConn(a.conn)
	case a.trip.succeeded() && !a.trip.open:
		outcome = rpc.Unknown
		a.conn.socket.setCarriesWrite(false)
		a.link.keepConn(a.conn)
	default: // a write's unsent bytes go with the connection (rule 10)
		if a.link.closeConn(a.conn, a.call.request.Kind == rpc.KindWrite); a.trip.wrote() {
			outcome = rpc.Unknown
		}
	}
	if a.end(); a.refused {
		return rpc.NotApplied
	}
	return outcome
}

func (a *attempt) end() {
	if a.release != nil {
		a.release()
	}
	a.use.EndSend(true)
	a.use.End()
}
