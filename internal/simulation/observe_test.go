package simulation

import (
	"context"
	"net"
	"time"

	"github.com/punctual/punctual/client"
)

// conn is a connection that the client made.
type conn struct {
	net.Conn
	w              *world
	server         string
	opened, closed moment
}

func (c *conn) Close() error {
	c.w.locked(func() {
		if c.closed == never {
			c.closed = c.w.now()
			c.w.note("the client closes its connection to %s", c.server)
		}
	})
	return c.Conn.Close()
}

func (c *conn) SetLinger(seconds int) error {
	return c.Conn.(interface{ SetLinger(int) error }).SetLinger(seconds)
}

type dial struct {
	server string
	at     moment
}

type retirement struct {
	server string
	at     moment
	err    error
}

type callKey struct{}

// mostAttempts ends a call that spins, which would stop the bubble's clock for ever.
const mostAttempts = 2000

// observe watches the client's dials. Of the hooks only Retire feeds a check;
// the others are there for the story.
func (w *world) observe(cfg *client.Config) {
	connect := cfg.Dial
	cfg.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		w.locked(func() {
			w.dials = append(w.dials, dial{addr, w.now()})
			w.note("the client dials %s", addr)
		})
		raw, err := connect(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, w: w, server: addr, opened: w.now(), closed: never}
		w.locked(func() { w.conns = append(w.conns, c) })
		return c, nil
	}
	cfg.Hooks.Retire = func(e client.RetireEvent) {
		w.locked(func() {
			w.retired = append(w.retired, retirement{e.Server, w.now(), e.Err})
			w.note("the client retires %s: %v", e.Server, e.Err)
		})
	}
	cfg.Hooks.Move = func(e client.MoveEvent) {
		w.locked(func() { w.note("the client leaves %s: %v", e.Server, e.Reason) })
	}
	cfg.Hooks.Attempt = func(e client.AttemptEvent) {
		if c, ok := e.Context.Value(callKey{}).(*call); ok {
			w.tell(c, "attempt %d on %s ends after %v: %v", e.Attempt, e.Server, e.Duration, e.Err)
			if c.paused && e.Attempt == 1 {
				time.Sleep(c.wait + timeout + time.Second)
			}
			if c.attempts.Add(1) == mostAttempts {
				c.cancel()
			}
		}
	}
}
