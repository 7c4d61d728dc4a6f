package engine

import (
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// receive waits for the reply. From is when the wait began.
func (c *Call) receive(from time.Time) {
	a, round := &c.attempt, &c.state.Round
	until, check := c.replyDue(from), c.firstSilenceCheck(from)
	err := errStillWaiting
	c.freshness.park(&a.Result)
	for errors.Is(err, errStillWaiting) {
		if check.IsZero() || !check.Before(until) {
			check = until
		}
		err = a.exchange.Receive(c.ctx, check, round.limit())
		if errors.Is(err, route.ErrOverdue) && time.Now().Before(until) {
			if errors.Is(err, route.ErrPaused) {
				err, check = errStillWaiting, time.Now().Add(route.SilenceLimit)
			} else {
				err = c.tryBesideSilentRead(until, round.limit())
				check = time.Now().Add(trialRecheck)
			}
		}
	}
	c.freshness.unpark()
	if round.Patience == unlimited { // the wait had no end, so only a check that is late can show a pause (rule 16)
		until = earlier(check, time.Now())
	}
	c.afterReceive(err, until)
}

// replyDue is when the latest attempt is overdue.
func (c *Call) replyDue(from time.Time) time.Time {
	a, round := &c.attempt, &c.state.Round
	due := round.Deadline.End()
	switch patient := a.SentAt.Add(round.Patience); {
	case a.Wait > 0 && round.Deadline.Overdue().Before(from): // it fell due while its connection was silent
		return earlier(from.Add(route.ShortestPause), due)
	case a.Wait > 0:
		return round.Deadline.Overdue()
	case patient.After(due): // also if a busy link held the request up until now
		due = a.SentAt.Add(max(round.Patience, lastTry))
	}
	if a.Trial && c.state.Request.Kind != rpc.KindWrite {
		if c.silent == nil && c.state.Request.Wait > 0 { // the other server may hang, and a poll must have time to go back
			due = a.SentAt.Add(due.Sub(a.SentAt) / 2)
		}
		return earlier(due, a.SentAt.Add(c.trial.Patience))
	}
	return due
}

func (c *Call) afterReceive(err error, until time.Time) {
	a, round := &c.attempt, &c.state.Round
	c.waitedUntil = until.Sub(c.start)
	c.noteOverdue(err)
	switch {
	case err == nil:
		c.decode()
	case errors.Is(err, errReplaced):
	case errors.Is(err, route.ErrSilent) && !a.Trial:
		a.suspended = true
	case errors.Is(err, route.ErrOverdue) && a.Wait > 0:
		// Most likely its server held it through an election, and started the wait late. It waits
		// on while the loop makes attempts that do not block (rule 4).
		c.hedged = c.setAside(round.Deadline.End(), round.limit())
	default:
		c.failAttempt(err)
	}
}

// noteOverdue keeps time that the link spent on a slow reply from passing for a pause.
func (c *Call) noteOverdue(err error) {
	if errors.Is(err, route.ErrOverdue) && !errors.Is(err, route.ErrPaused) {
		c.waitedUntil = time.Since(c.start)
	}
}

// decode completes the result of an attempt whose reply has arrived.
func (c *Call) decode() {
	a := &c.attempt
	meta, differs, err := a.exchange.Decode(c.ctx)
	if err != nil {
		c.failAttempt(err)
		return
	}
	if meta != nil {
		meta.Index = max(meta.Index, 1) // so that sending it back blocks (rule 7)
		a.Index, a.Differs = meta.Index, differs
		if a.Wait == 0 && meta.KnownLeader {
			a.Session.SawLeader()
		}
	}
	// On a new connection a reply can outrun the first leader check. Until that ends, a server that
	// is cut off looks like a service that has no leader at all, and is not believed.
	unproven := c.state.Round.NeedsLeader && a.Stale && meta != nil && !meta.KnownLeader && !a.Session.Checked()
	a.Leaderless = unproven || a.Session.Leaderless()
}
