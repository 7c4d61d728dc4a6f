package client

import (
	"errors"
	"time"

	"github.com/punctual/punctual/rpc"
)

var errDidNotBlock = errors.New("the server answered early, with nothing new")

// doubt is what a call does not believe until the leader says so (rule 7).
type doubt struct {
	confirming bool     // the next attempt asks the leader, with no index
	suspect    *session // gave the stale answer that is in doubt
	index      uint64   // of that answer
	distrusted *session // its own state is not used again in this call
}

func (d *doubt) needsLeader(s *session) bool { return d.confirming || s == d.distrusted }

// afterAnswer decides whether a reply is the call's result.
func (c *call) afterAnswer(a *attempt) step {
	if a.meta != nil {
		a.meta.Index = max(a.meta.Index, 1)
	}
	if c.kind != rpc.KindQuery {
		return succeeded
	}
	index, now := a.meta.Index, time.Now()
	// A server may cap the wait, and its clock may run a little fast.
	servedInFull := a.wait > 0 && now.Sub(a.sentAt) >= min(a.wait-a.wait/8, settledAfter)
	final := index != c.floor || c.deadline.Reached(now) || c.following != nil && (a.wait == 0 || servedInFull)
	fromLeader := a.wait == 0 && !a.stale
	if a.wait == 0 && a.meta.KnownLeader && a.session.leaderless.Load() {
		a.session.leaderless.Store(false) // or watches would not park until the next check
	}

	if !fromLeader && (index < c.floor || a.stale && index == 1 && final) {
		c.doubt.confirming, c.doubt.suspect, c.doubt.index = true, nil, index
		if a.stale {
			c.doubt.suspect = a.session
		}
		return again
	}
	if c.doubt.confirming {
		c.settleDoubt(index)
	}
	if c.following != nil && c.following.isBlind(c, a) {
		return c.afterSetback(rpc.ErrNoLeader, c.backOffAtOnce())
	}

	switch {
	case final:
		return succeeded
	case servedInFull: // the server's jitter or cap left some of the wait (rule 3)
		c.failures, c.cause = 0, nil
		return again
	default:
		c.cause = errDidNotBlock
		return c.backOffAtOnce()
	}
}

// settleDoubt leaves a server that the leader's index shows to be behind.
func (c *call) settleDoubt(leadersIndex uint64) {
	d := &c.doubt
	d.confirming = false
	if d.suspect != nil && leadersIndex > d.index {
		d.distrusted = d.suspect
		c.pool.leave(d.suspect, reasonBehind)
	}
}
