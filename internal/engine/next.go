package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// This file is how the loop comes by the attempt that it waits for next.

// next makes the pause that was decided. Then it begins a new attempt, or goes back to an open one. With an error,
// the attempt has ended already. It returns nil if the policy ends the round first.
func (c *Call) next(p policy) (*attempt, error) {
	action := c.action
	switch c.action = 0; action {
	case WaitOn:
		return c.latest, nil
	case AwaitOpen:
		return c.awaitOpen(), nil
	}
	if len(c.open) == 0 {
		return c.choose(p, action)
	}
	c.watchOpen()
	a, err := c.choose(p, action)
	if answered := c.stopWatching(); answered != nil {
		if a != nil && a != answered && !slices.Contains(c.open, a) {
			c.dropAttempt(a, errOutrun)
		}
		return answered, nil
	}
	c.takeOpen(func(open *attempt) bool { return open == a })
	c.open = slices.DeleteFunc(c.open, func(open *attempt) bool { return open.closed }) // what has failed is of no more use
	return a, err
}

// choose runs while the open attempts are watched, so it reads only what never changes in them.
func (c *Call) choose(p policy, action Action) (*attempt, error) {
	if c.pause > 0 {
		c.sleep()
	}
	if err := c.ctx.Err(); err != nil {
		return new(attempt), err
	}
	if action != 0 && action != Reconnect && !time.Now().Before(c.state.Round.End()) {
		return c.timeUp(), errTimeUp
	}
	if len(c.open) == 0 {
		c.beginAttempt() // its time includes the wait for a connection
	}
	session := c.engine.Router.Ready()
	if session == nil {
		if !p.allows(nil) {
			return nil, nil
		}
		var err error
		if session, err = c.connect(); err != nil {
			return c.unconnected(err), err
		}
	}
	leaderless := session.Leaderless()
	if !p.allows(session) {
		return nil, nil
	}
	return c.attemptOn(session, leaderless)
}

// sleep ends at the deadline if that comes first: from then on, every moment is lateness (rule 6).
func (c *Call) sleep() {
	pause := min(c.pause, time.Until(c.state.Round.Deadline.Next(c.latest.Start)))
	if c.pause = 0; pause > 0 {
		Sleep(c.ctx, pause, c.wakeup.Fired())
	}
}

var errTimeUp = errors.New("time is up")

func (c *Call) timeUp() *attempt {
	a, now := new(attempt), time.Now()
	a.Paused = min(now.Sub(c.state.Round.End()), now.Sub(c.start)-c.ranUntil) > route.ShortestPause
	return a
}

func (c *Call) connect() (*route.Session, error) {
	if c.attempts == 1 && len(c.open) == 0 { // a bad request should not have to wait out an outage to hear of it
		if err := c.exchange.Validate(); err != nil {
			return nil, err
		}
	}
	router, deadline, now := c.engine.Router, &c.state.Round.Deadline, time.Now()
	if c.state.Request.Holder {
		return router.AwaitOnce(c.ctx, Earlier(now.Add(c.engine.config.KeepAlive), deadline.End()))
	}
	return router.Await(c.ctx, deadline.Next(now), deadline.End())
}

// unconnected returns the attempt that got no session. A call that has one open has begun no other.
func (c *Call) unconnected(err error) *attempt {
	a := new(attempt)
	if len(c.open) == 0 {
		a = c.latest
	}
	if addr, why := c.engine.Router.LastDial(); why != nil && !errors.Is(err, rpc.ErrClosed) {
		c.server, a.NoSession = addr, why
	}
	return a
}

func (c *Call) attemptOn(session *route.Session, wasLeaderless bool) (*attempt, error) {
	if a := c.silentAttempt(); a != nil { // rule 17
		if a.Session != session {
			return a, route.ErrSilent
		}
		return a, nil
	}
	trial, target := c.findTrial(session)
	if trial == nil {
		if a := c.openAttemptFor(session); a != nil {
			return a, nil
		}
	}
	a := c.beginAttempt()
	a.Session, a.trial, a.Trial, a.Leaderless = target, trial, trial != nil, wasLeaderless
	target.BeginAttempt()
	return a, nil
}

func (c *Call) silentAttempt() *attempt {
	if at := slices.IndexFunc(c.open, func(a *attempt) bool { return a.Kind == Silent }); at >= 0 {
		return c.open[at]
	}
	return nil
}

// openAttemptFor returns the open attempt that asks the session what a new one would, or nil.
func (c *Call) openAttemptFor(session *route.Session) *attempt {
	for _, a := range c.open {
		if wait, stale, _ := c.state.ask(session, false, time.Now()); a.Kind != Displaced && a.Session == session && a.Wait > 0 == (wait > 0) && a.Stale == stale {
			return a
		}
	}
	return nil
}
