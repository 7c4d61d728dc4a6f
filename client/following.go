package client

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

const (
	// lastTry is the time given to the attempt that is made when an outage has lasted for Grace.
	lastTry = 500 * time.Millisecond
	// calmest is the least time between two errors that no retry cures.
	calmest = time.Second
)

// following is what a watch or a subscription carries from one call to the next.
// Neither has a deadline to keep; what bounds their calls is the length of an outage.
type following struct {
	inOutage bool
	reported bool     // the consumer has been told of the outage
	probing  bool     // the current call does not block
	informed bool     // the consumer has been given a state
	checked  *session // gave the last answer

	// Only a subscription has these.
	frames func(*attempt) error
	denied func(context.Context) error
}

func (f *following) subscribed() bool { return f != nil && f.frames != nil }

// beginOutage gives the call until Grace after its first failure. From then on it
// does not block, since only an answer can show that the outage is over.
func (f *following) beginOutage(c *call) {
	if !f.inOutage {
		f.inOutage, f.probing = true, true
		c.deadline = retry.NewDeadline(time.Now(), c.pool.config.Grace, 0, lastTry)
	}
}

// endOutage gives the call the budget of an ordinary read again.
func (f *following) endOutage(c *call) {
	f.inOutage, f.reported, f.probing = false, false, false
	f.probe(c)
}

// probe makes the call an ordinary read.
func (f *following) probe(c *call) {
	if !f.probing {
		f.probing = true
		c.deadline = retry.NewDeadline(time.Now(), 0, 0, c.pool.config.Timeout)
	}
}

// mayBlock reports whether it is safe to park on s. A new connection may lead to a
// rebuilt cluster, where a poll with the old index would sleep through every write.
func (f *following) mayBlock(c *call, s *session) bool {
	switch {
	case f.subscribed():
	case s.leaderless.Load() && f.informed:
		if !f.inOutage {
			c.cause = rpc.ErrNoLeader
		}
		f.beginOutage(c)
	case s != f.checked:
		f.probe(c)
	}
	return !f.probing
}

// isBlind reports whether an answer's "nothing changed" comes from a server that could not know.
func (f *following) isBlind(c *call, a *attempt) bool {
	return f.informed && a.stale && a.meta.Index == c.floor && a.session.leaderless.Load()
}

// afterError reports whether the loop goes on after a call has failed. It yields
// the error, unless the context has ended, which the consumer knows.
func (f *following) afterError(c *call, err error, yield func(error) bool) bool {
	if c.caller.Err() != nil || !yield(err) || errors.Is(err, rpc.ErrClosed) {
		return false
	}
	if !f.inOutage || !c.deadline.Reached(time.Now()) { // else the call itself has set the pace
		c.pool.rest(c.caller, max(c.pool.config.Grace, calmest))
	}
	return true
}

// rest sleeps for d, or until the context or the client ends.
func (p *pool) rest(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case <-p.ctx.Done():
	}
}
