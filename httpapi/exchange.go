package httpapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/rpc"
)

// This file makes a call an [engine.Exchange].

func (c *call) Validate() error { return nil }

func (c *call) Expires() time.Time { return time.Time{} }

func (c *call) Start(ctx context.Context, l route.Link, round *engine.Round, ask engine.Ask) (engine.Attempt, error) {
	c.hold(nil) // the next attempt may last for minutes
	a := &attempt{call: c, link: l.(*link)}
	a.flight = &a.own
	mode := liveness.Read
	if c.request.Kind == rpc.KindWrite {
		mode = liveness.Write
	}
	if err := a.use.Begin(ctx, a.link.Monitor, mode, &liveness.Wait{Until: round.End()}); err != nil {
		return a, err
	}
	var deadline time.Time // of a poll that is to block
	if ask.Blocks {
		if now := time.Now(); !round.Deadline.Reached(now) {
			deadline = round.Deadline.Next(now)
		}
	}
	if a.share(deadline, ask.Stale); a.joined {
		return a, nil
	}
	err := a.takeTrip(ctx, round, deadline)
	if err != nil && ctx.Err() == nil && !errors.Is(err, route.ErrOverdue) && !errors.Is(err, route.ErrSilent) { // those two would be waited on again
		a.flight.err = err
	}
	a.use.ForgetRecalls()
	return a, err
}

// takeTrip waits for a connection. A poll that has none by its deadline then needs one for a read (rule 21).
func (a *attempt) takeTrip(ctx context.Context, round *engine.Round, deadline time.Time) (err error) {
	r, l := a.call.request, a.link
	need := httpconn.Need{Writes: r.Kind == rpc.KindWrite, Due: round.Due(), Until: round.End()}
	switch {
	case r.upgrades:
		need.Kind = httpconn.Upgrade
	case r.Holder, r.renewal, r.MayBeQuiet:
		need.Kind = httpconn.Urgent
	case r.Wait > 0:
		if need.Kind = httpconn.PollsRead; !deadline.IsZero() {
			a.trip, err = l.pool.Take(ctx, httpconn.Need{Kind: httpconn.Poll, Until: deadline, LastTurn: a.call.lastTurn})
		}
	}
	if a.trip == nil && (err == nil || errors.Is(err, route.ErrOverdue)) {
		a.trip, err = l.pool.Take(ctx, need)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case l.Unusable() != nil:
		return l.Unusable()
	case errors.Is(err, route.ErrOverdue), errors.Is(err, route.ErrSilent), errors.Is(err, httpconn.ErrTooManyPolls),
		route.IsPermanent(err) && !l.cluster.engine.Router.HasChoice():
		return err
	default:
		a.blameless = errors.Is(err, httpconn.ErrNoRoom) || socket.IsLocalFault(err)
		return fmt.Errorf("%w: cannot open another connection (%s)", rpc.ErrUnavailable, err.Error()) // its cause may be permanent
	}
}
