package transport

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/route"
)

// This file is rule 19: a write does not begin after its caller's time is up.

const (
	// driftShare is the inverse of how much slower than the client's clock the server's may run.
	driftShare = 100
	// stampLife is how long a stamp is preferred to later ones that were more delayed.
	stampLife = 10 * time.Second
	// lossShare is the inverse of how much of a write's time an old stamp may cost it.
	lossShare = 50
)

// serverClock is what a client knows of its server's clock: the time that it has certainly reached.
type serverClock struct {
	known chan struct{} // closed by the first reply, which shows whether the server reads envelopes

	mu      sync.Mutex
	replied bool
	stamped bool
	stamp   uint64
	arrived time.Time
}

func (k *serverClock) noteReply(e *header.Envelope) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e.Stamped {
		now := time.Now()
		if !k.stamped || e.Stamp == 0 || e.Stamp >= k.leastAt(now) || now.Sub(k.arrived) > stampLife {
			k.stamped, k.stamp, k.arrived = true, min(e.Stamp, math.MaxInt64), now
		}
	}
	if !k.replied {
		k.replied = true
		close(k.known)
	}
}

// leastAt is the least that the server's clock can show at t.
func (k *serverClock) leastAt(t time.Time) uint64 {
	since := t.Sub(k.arrived)
	if since < 0 {
		return 1
	}
	return k.stamp + uint64(since-since/driftShare)
}

// AwaitFirstReply returns once the connection has had a reply, as a rule that to its opening leader check.
func (c *Conn) AwaitFirstReply(ctx context.Context, until time.Time) error {
	known := c.caller.clock.known
	select {
	case <-known:
		return nil
	default:
	}
	limited, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	patience := time.NewTimer(c.KeepAlive() / 3)
	defer patience.Stop()
	var err error
	select {
	case <-known:
	case <-c.Trouble():
		err = c.WhyTrouble()
	case <-limited.Done():
		err = limited.Err()
	case <-patience.C: // the service's own Status.Leader may hang, and any answer will do
		_, err = ask[struct{}](limited, c, "Status.Ping", "")
	}
	select {
	case <-known:
		return nil
	default:
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return route.ErrOverdue
	}
	return err
}

// RefreshStamp asks for a new stamp, if the allowance for drift since the last would take much of the
// time until deadline, and more than the asking does. It waits no longer than that allowance.
func (c *Conn) RefreshStamp(ctx context.Context, deadline time.Time) {
	k := &c.caller.clock
	k.mu.Lock()
	expires, loss := k.stamp != 0, time.Since(k.arrived)/driftShare
	k.mu.Unlock()
	remaining := time.Until(deadline)
	if expires && loss > remaining/lossShare && loss > 2*c.RoundTrip() {
		ctx, cancel := context.WithTimeout(ctx, min(loss, remaining))
		defer cancel()
		_, _ = ask[struct{}](ctx, c, "Status.Ping", "") // any answer has a stamp, and without one the old stamp is still safe
	}
}

// Expiry returns the stamp that the server's clock passes no later than deadline, or 0 if
// the server's writes do not expire. It also reports whether the server reads envelopes at all.
func (c *Conn) Expiry(deadline time.Time) (expiry uint64, readsEnvelopes bool) {
	k := &c.caller.clock
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stamp == 0 {
		return 0, k.stamped
	}
	return k.leastAt(deadline), true
}

// Stamp reads the clock of a server's end of the connection.
func (c *Conn) Stamp() uint64 { return uint64(c.Age()) + 1 }

// TimeOf is when that clock shows the stamp.
func (c *Conn) TimeOf(stamp uint64) time.Time {
	now := time.Now() // read first, so that a pause between the two can only make the result earlier
	return now.Add(time.Duration(min(stamp, math.MaxInt64)) - time.Duration(c.Stamp()))
}
