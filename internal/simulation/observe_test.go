package simulation

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
)

// conn is a connection that the client made.
type conn struct {
	net.Conn
	w              *world
	server         string
	opened, closed moment
	forCall        bool   // over HTTP, it does not carry the leader checks
	heldUntil      moment // when the server last stopped holding a poll on it; never while it does
}

// Write and Read see what an HTTP connection carries.
func (c *conn) Write(p []byte) (int, error) {
	if line, _, _ := bytes.Cut(p, []byte("\r\n")); c.w.over == overHTTP {
		c.w.locked(func() {
			if c.forCall = c.forCall && !bytes.Contains(line, []byte("/leader")); bytes.Contains(line, []byte("index=")) {
				c.heldUntil = never
			}
		})
	}
	return c.Conn.Write(p)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.w.over == overHTTP {
		c.w.locked(func() { c.heldUntil = min(c.heldUntil, c.w.now()) })
	}
	return n, err
}

func (c *conn) Close() error {
	c.w.locked(func() {
		if c.closed == never {
			c.closed = c.w.now()
			if !c.forCall {
				c.w.note("the client closes its connection to %s", c.server)
			}
		}
	})
	return c.Conn.Close()
}

func (c *conn) SetLinger(seconds int) error {
	return c.Conn.(interface{ SetLinger(int) error }).SetLinger(seconds)
}

// dial is the start of the client's use of a server. Over HTTP, many connections follow from one.
type dial struct {
	server string
	at     moment
}

type retirement struct {
	server string
	at     moment
	err    error
}

// departure is a move away from a server that still worked.
type departure struct {
	server string
	at     moment
}

type callKey struct{}

// mostAttempts ends a call that spins, which would stop the bubble's clock for ever.
const mostAttempts = 2000

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

func (w *world) observeRPC(cfg *client.Config) {
	connect := w.observeConns(cfg.Dial)
	cfg.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		w.noteDial(addr, w.now())
		return connect(ctx, network, addr)
	}
	w.observeEvents(&cfg.Hooks)
}

// observeHTTP needs the hook to tell a dial from the further connections to a server that is in use.
func (w *world) observeHTTP(cfg *httpapi.Config) {
	cfg.Dial = w.observeConns(cfg.Dial)
	cfg.Hooks.Dial = func(e client.DialEvent) { w.noteDial(e.Server, w.now()-e.Duration) }
	w.observeEvents(&cfg.Hooks)
}

func (w *world) noteDial(server string, at moment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dials = append(w.dials, dial{server, at})
	slices.SortStableFunc(w.dials, func(a, b dial) int { return cmp.Compare(a.at, b.at) })
	w.log = append(w.log, entry{at, "the client dials %s", []any{server}})
}

func (w *world) observeConns(connect dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		raw, err := connect(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, w: w, server: addr, opened: w.now(), closed: never, forCall: w.over == overHTTP}
		w.locked(func() { w.conns = append(w.conns, c) })
		return c, nil
	}
}

// observeEvents records retirements and moves. Attempts feed checks only over HTTP.
func (w *world) observeEvents(hooks *client.Hooks) {
	hooks.Retire = func(e client.RetireEvent) {
		w.locked(func() {
			w.retired = append(w.retired, retirement{e.Server, w.now(), e.Err})
			w.note("the client retires %s: %v", e.Server, e.Err)
		})
	}
	hooks.Move = func(e client.MoveEvent) {
		w.locked(func() {
			w.left = append(w.left, departure{e.Server, w.now()})
			w.note("the client leaves %s: %v", e.Server, e.Reason)
		})
	}
	hooks.Attempt = func(e client.AttemptEvent) {
		if c, ok := e.Context.Value(callKey{}).(*call); ok {
			w.locked(func() { c.ended = append(c.ended, e) })
			w.tell(c, "attempt %d on %s ends after %v: %v", e.Attempt, e.Server, e.Duration, e.Err)
			if c.paused && e.Attempt == 1 {
				time.Sleep(c.wait + timeout + time.Second)
				w.locked(func() { c.resumed = w.now() })
			}
			if c.attempts.Add(1) == mostAttempts {
				c.cancel()
			}
		}
	}
}
