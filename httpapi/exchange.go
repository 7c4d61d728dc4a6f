package httpapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// exchange is the [engine.Exchange] of an HTTP request. Each attempt has a connection to itself.
type exchange struct {
	call *call

	// Of the latest attempt.
	link      *link // nil once it has ended
	use       liveness.Request
	conn      *conn
	trip      *roundTrip         // nil until it is sent
	release   context.CancelFunc // of a stream's request
	giveUpAt  time.Time          // under MaxWait
	refused   bool
	noRegion  bool
	blameless bool
}

func (x *exchange) Validate() error { return nil }

func (x *exchange) Region() string { return x.call.request.region() }

func (x *exchange) LongestWait() time.Duration { return x.call.cluster.longestWait(x.link.endpoint) }

func (x *exchange) Begin(ctx context.Context, l route.Link, until, _ time.Time) (err error) {
	*x = exchange{call: x.call, link: l.(*link)}
	mode, maxIdle := liveness.Read, maxIdleTime
	if x.call.request.Kind == rpc.KindWrite {
		mode, maxIdle = liveness.Write, maxIdleTimeForWrite
	}
	if err := x.use.Begin(ctx, x.link.Monitor, mode, &liveness.Wait{Until: until}); err != nil {
		return err
	}
	if x.conn, err = x.link.takeConn(ctx, maxIdle, until); err != nil {
		x.blameless = x.link.keepsProbing()
	}
	return err
}

func (x *exchange) Send(_ context.Context, wait time.Duration, stale bool, _, _ time.Time) error {
	r, config := x.call.request, x.call.transport.config
	if err := x.use.BeginSend(x.Region()); err != nil {
		return err
	}
	ctx := context.WithoutCancel(r.original.Context()) // an attempt that is given up closes its connection
	if r.stream {
		ctx, x.release = context.WithCancel(r.original.Context())
	}
	req := r.original.WithContext(ctx) // a copy; the header is shared, and only read
	req.URL = x.link.endpoint.url(r.path, r.query(wait, stale))
	if req.Host == r.original.URL.Host {
		req.Host = ""
	}
	if err := x.call.body.attach(req); err != nil {
		return route.Permanent(err)
	}
	x.conn.socket.setCarriesWrite(r.Kind == rpc.KindWrite)
	x.trip = startRoundTrip(x.conn, req, wait, r.stream, config.MaxReplyBytes)
	if config.MaxWait > 0 && r.Kind == rpc.KindQuery && !r.MayBeQuiet {
		if wait == 0 {
			wait = config.MaxWait
		}
		x.giveUpAt = x.trip.start.Add(wait + wait/16 + config.KeepAlive)
	}
	return nil
}

func (x *exchange) Receive(ctx context.Context, until, limit time.Time) error {
	w := liveness.Wait{Until: until, Limit: limit}
	capped := !x.giveUpAt.IsZero() && x.giveUpAt.Before(until)
	if capped {
		w.Until = x.giveUpAt
	}
	timer := x.conn.timer
	timer.Reset(time.Until(w.Until))
	defer timer.Stop()
	for {
		woken := x.link.nextWake()
		select {
		case <-x.trip.done: // first, so that a reply is not lost with the link that brought it
			return x.result()
		default:
		}
		if err := x.use.Interruption(x.trip.begun()); err != nil {
			return err
		}
		select {
		case <-x.trip.done:
		case <-woken:
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
			if err := x.extend(&w); err != nil && capped {
				return fmt.Errorf("%w: no answer within MaxWait", rpc.ErrUnavailable)
			} else if err != nil {
				return err
			}
			timer.Reset(time.Until(w.Until))
		}
	}
}

// extend gives more time to a reply that is arriving, or that the link or a pause has held up.
func (x *exchange) extend(w *liveness.Wait) error {
	if before := w.Until; x.trip.begun() {
		if w.Cover(x.trip.lastProgress().Add(x.link.KeepAlive())); w.Until.After(before) {
			return nil
		}
	}
	return w.Extend(x.link.Monitor)
}

// result returns the error that the finished round trip stands for, if it stands for one.
func (x *exchange) result() error {
	trip, r := x.trip, x.call.request
	var err error
	switch {
	case errors.Is(trip.err, rpc.ErrTooLarge):
		return trip.err
	case trip.err != nil && x.link.Err() != nil:
		return x.link.Err()
	case trip.err != nil:
		if r.original.Context().Err() == nil {
			x.link.closeIdle(0) // whatever ended this connection may have ended those
		}
		// The text is kept and the type is not: callers should never have to match an EOF.
		err = fmt.Errorf("%w: the connection ended without a whole reply (%s)", rpc.ErrUnavailable, trip.err.Error())
		x.blameless = x.link.keepsProbing() && time.Since(trip.start) < route.SettledAfter // a limit on connections
	default:
		f := failureOf(r, trip)
		if f.err == nil {
			return nil
		}
		err, x.refused, x.noRegion, x.blameless = f.err, f.refused, f.noRegion, f.blameless
		trip.reply.Request = r.original
		x.call.setLastFailure(trip.reply)
	}
	if trip.mayHaveBeenCut() {
		x.blameless = x.link.noteCut(trip.start) || x.blameless
	}
	return err
}

func (x *exchange) Decode(context.Context) (*query.Meta, bool, error) {
	c, trip := x.call, x.trip
	c.setLastFailure(nil)
	c.reply, trip.reply.Request = trip.reply, c.request.original
	if trip.open { // the stream takes over the connection, and keeps the link in use
		l, conn, use, release := x.link, x.conn, x.use, x.release
		use.EndSend(true)
		conn.socket.setCarriesWrite(false)
		ctx, cancel := context.WithCancel(l.Context())
		if c.request.path == eventStreamPath {
			go l.closeOnceReplaced(ctx, conn, use)
		}
		c.endStream = func() {
			cancel()
			l.closeConn(conn, false)
			release()
			use.End()
		}
		x.link = nil
	}
	return metaOf(c.request, trip.reply), false, nil
}

// Outcome first closes a connection that has no reply, so that nothing more can be written to it.
func (x *exchange) Outcome() rpc.Outcome {
	if x.trip == nil || x.refused {
		return rpc.NotApplied
	}
	if !x.trip.succeeded() {
		x.link.closeConn(x.conn, x.call.request.Kind == rpc.KindWrite)
	}
	if x.trip.wrote() {
		return rpc.Unknown
	}
	return rpc.NotApplied
}

func (x *exchange) Expires() time.Time { return time.Time{} }

func (x *exchange) Remedy(_ context.Context, r *engine.Result, _ time.Time) {
	if r.Blameless = x.blameless; x.noRegion && x.Region() != "" {
		r.Kind = engine.NoPath
	}
}

func (x *exchange) Detach() engine.Exchange {
	detached := *x
	x.link = nil
	return &detached
}

func (x *exchange) End() {
	if x.link == nil {
		return
	}
	switch {
	case x.conn == nil:
	case x.trip == nil:
		x.conn.Release()
		x.link.keepConn(x.conn)
	case x.trip.succeeded() && !x.trip.open:
		x.conn.socket.setCarriesWrite(false)
		x.link.keepConn(x.conn)
	default: // a write's unsent bytes go with the connection (rule 10)
		x.link.closeConn(x.conn, x.call.request.Kind == rpc.KindWrite)
	}
	if x.release != nil {
		x.release()
	}
	x.use.EndSend(true)
	x.use.End()
	x.link = nil
}
