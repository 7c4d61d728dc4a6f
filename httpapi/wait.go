package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/rpc"
)

// This file is an attempt's wait for its reply.

func (a *attempt) Wait(ctx context.Context, until, limit time.Time) error {
	w := liveness.Wait{Until: until, Limit: limit}
	timer := time.NewTimer(time.Until(engine.Earlier(until, a.wakeAt)))
	defer timer.Stop()
	for f, capped := a.flight, false; ; {
		woken := a.link.nextWake()
		var trip *httpconn.Trip
		var next, long <-chan struct{} = f.settled, nil
		if f.isSettled() {
			if trip = f.trip; trip == nil || trip.Finished() { // first, so that a reply is not lost with the link that brought it
				return a.result(trip)
			}
			if next = trip.Done(); !a.toldBegun && a.isFresh() {
				long = trip.Long()
			}
			if !capped && !f.giveUpAt.IsZero() && f.giveUpAt.Before(w.Until) {
				capped, w.Until = true, f.giveUpAt
				timer.Reset(time.Until(engine.Earlier(w.Until, a.wakeAt)))
			}
		}
		if err := a.interruption(trip); err != nil {
			return err
		}
		select {
		case <-next:
		case <-woken:
		case <-ctx.Done():
			return ctx.Err()
		case <-long:
			if a.toldBegun, a.wakeAt = true, (time.Time{}); !trip.Finished() {
				return route.ErrBegun
			}
		case <-timer.C:
			if err := a.extend(&w, trip); capped && errors.Is(err, route.ErrOverdue) {
				return fmt.Errorf("%w: no answer within MaxWait", rpc.ErrUnavailable)
			} else if err != nil {
				return err
			}
			timer.Reset(time.Until(engine.Earlier(w.Until, a.wakeAt)))
		}
	}
}

// interruption keeps one of a call's polls open at a change of leader, since its server would go on counting it (rule 21).
func (a *attempt) interruption(trip *httpconn.Trip) error {
	if err := a.link.Err(); err != nil {
		return err
	}
	err := a.use.Interruption(trip != nil && trip.Begun())
	if err == nil || !errors.Is(err, route.ErrSuperseded) || trip == nil || trip.Wait == 0 || a.link.Unusable() != nil || a.call.hasDisplaced.Swap(true) {
		return err
	}
	a.displaced, a.use.Mode = true, liveness.Subscription
	a.call.unanswered.Store(true)
	return fmt.Errorf("%w; %w", err, route.ErrStillOpen)
}

// extend gives more time to a reply that is arriving, or that the link or a pause has held up.
func (a *attempt) extend(w *liveness.Wait, trip *httpconn.Trip) error {
	switch now, before := time.Now(), w.Until; {
	case !a.wakeAt.IsZero() && !now.Before(a.wakeAt):
		return a.wake(a.wakeAt)
	case now.Before(before): // the timer was set for wakeAt
		return nil
	case trip != nil && trip.Begun():
		if w.Cover(trip.LastProgress().Add(a.link.KeepAlive())); w.Until.After(before) {
			return nil
		}
	}
	return w.Extend(a.link.Monitor)
}

// result returns the error that a flight which has ended stands for, if it stands for one.
func (a *attempt) result(trip *httpconn.Trip) error {
	r := a.call.request
	var err error
	switch {
	case trip == nil:
		a.harmless = a.flight.err == nil
		return cmp.Or(a.flight.err, error(errNeverSent))
	case errors.Is(trip.Err, rpc.ErrTooLarge):
		return trip.Err
	case trip.Err != nil && a.link.Err() != nil:
		return a.link.Err()
	case trip.Err != nil:
		if r.original.Context().Err() == nil && !a.joined {
			a.link.pool.CloseIdle() // whatever ended this connection may have ended those
		}
		// The text is kept and the type is not: callers should never have to match an EOF.
		err = fmt.Errorf("%w: the connection ended without a whole reply (%s)", rpc.ErrUnavailable, text.Mask(trip.Err.Error(), r.tokens()))
		a.blameless = trip.Refused()
	default:
		a.failure = failureOf(r, trip)
		if retried := a.err != nil && !a.final; !retried && !a.isFresh() {
			a.failure = failure{}
			return a.wake(time.Time{})
		} else if a.err == nil {
			return nil
		}
		err = a.err
	}
	if mayHaveBeenCut(trip) {
		a.blameless = a.call.cluster.noteCut(a.link.endpoint, trip.Start) || a.blameless
	}
	return err
}
