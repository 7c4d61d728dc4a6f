package httpapi

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// This file makes a call an [engine.Exchange].

func (c *call) Validate() error { return nil }

func (c *call) Expires() time.Time { return time.Time{} }

func (c *call) Start(ctx context.Context, l route.Link, round *engine.Round) (_ engine.Attempt, err error) {
	a := &attempt{call: c, link: l.(*link)}
	mode, maxIdle := liveness.Read, maxIdleTime
	if c.request.Kind == rpc.KindWrite {
		mode, maxIdle = liveness.Write, maxIdleTimeForWrite
	}
	if err := a.use.Begin(ctx, a.link.Monitor, mode, &liveness.Wait{Until: round.End()}); err != nil {
		return a, err
	}
	if a.conn, err = a.link.takeConn(ctx, maxIdle, round.Due(), round.End()); err != nil {
		a.blameless = a.link.isBlameless(err)
	}
	return a, err
}
