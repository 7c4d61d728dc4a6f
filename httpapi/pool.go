package httpapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/rpc"
)

const (
	// maxDials bounds a link's handshakes at once, so that a failover of many polls does not swamp the server.
	maxDials = 64
	// maxIdleTime is how long a connection is kept for the next request. Each counts against the server's limit.
	maxIdleTime = 5 * time.Second
	// maxIdleTimeForWrite is shorter: a write that crosses the close of an idle connection is left in doubt.
	maxIdleTimeForWrite = time.Second
)

// takeConn returns a connection that is reserved for one request.
func (l *link) takeConn(ctx context.Context, maxIdle time.Duration, due, until time.Time) (*conn, error) {
	for c := l.takeIdle(maxIdle); c != nil; c = l.takeIdle(maxIdle) {
		if c.Reserve() == nil {
			return c, nil
		}
		l.closeConn(c, false)
	}
	c, err := l.dials.Take(ctx, l, due, until)
	if c == nil && err == nil {
		c, err = l.dialWhileUsable(ctx, until)
		l.dials.GiveBack()
	}
	if err == nil {
		if err = c.Reserve(); err != nil {
			l.closeConn(c, false)
		}
	}
	switch {
	case err == nil:
		return c, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case l.Unusable() != nil:
		return nil, l.Unusable()
	case errors.Is(err, route.ErrOverdue), errors.Is(err, route.ErrSilent), route.IsPermanent(err) && !l.cluster.engine.Router.HasChoice():
		return nil, err
	default:
		return nil, noConn{err}
	}
}

// noConn is why a link that works has no connection for a request. It does not unwrap to its cause, which may be permanent.
type noConn struct{ cause error }

func (e noConn) Unwrap() error { return rpc.ErrUnavailable }
func (e noConn) Error() string {
	return fmt.Sprintf("%v: cannot open another connection (%v)", rpc.ErrUnavailable, e.cause)
}

// isBlameless reports whether an error of takeConn is this machine's fault, or shows only a limit on connections.
func (l *link) isBlameless(err error) bool {
	failed, _ := errors.AsType[noConn](err)
	if errors.As(failed.cause, new(dialError)) {
		return socket.IsLocalFault(failed.cause)
	}
	return l.keepsProbing()
}

// dialWhileUsable needs no timeout of its own: a server that has died makes the link fall silent.
func (l *link) dialWhileUsable(ctx context.Context, until time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadlineCause(ctx, until, route.ErrOverdue)
	defer cancel()
	trouble := l.Trouble()
	go func() {
		select {
		case <-trouble:
			cancel()
		case <-ctx.Done():
		}
	}()
	return l.openConn(ctx)
}

func (l *link) takeIdle(maxIdle time.Duration) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.idle) - 1
	if last < 0 || time.Since(l.idle[last].idleSince) >= maxIdle {
		return nil
	}
	c := l.idle[last]
	l.idle = slices.Delete(l.idle, last, last+1)
	return c
}

// keepConn keeps a connection for the next request. There are never more than were once in use together.
func (l *link) keepConn(c *conn) {
	if c.Err() == nil && l.dials.Offer(c) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns == nil {
		return
	}
	c.idleSince = time.Now()
	if l.idle = append(l.idle, c); l.sweeper == nil {
		l.sweeper = time.AfterFunc(maxIdleTime, l.sweepIdle)
	}
}

func (l *link) sweepIdle() {
	l.closeIdle(maxIdleTime)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sweeper = nil; len(l.idle) > 0 {
		l.sweeper = time.AfterFunc(maxIdleTime-time.Since(l.idle[0].idleSince), l.sweepIdle)
	}
}

// closeIdle closes the connections that have been idle for at least that long.
func (l *link) closeIdle(idleFor time.Duration) {
	l.mu.Lock()
	young := slices.IndexFunc(l.idle, func(c *conn) bool { return time.Since(c.idleSince) < idleFor })
	if young < 0 {
		young = len(l.idle)
	}
	old := slices.Clone(l.idle[:young])
	l.idle = slices.Delete(l.idle, 0, young)
	l.mu.Unlock()
	for _, c := range old {
		l.closeConn(c, false)
	}
}

// addConn makes a new connection the link's, or closes it if the link has ended.
func (l *link) addConn(c *conn) error {
	l.mu.Lock()
	ended := l.conns == nil
	if !ended {
		l.conns[c] = struct{}{}
	}
	l.mu.Unlock()
	if ended {
		c.close(false)
	}
	return l.Err()
}

func (l *link) closeConn(c *conn, reset bool) {
	l.mu.Lock()
	delete(l.conns, c)
	l.mu.Unlock()
	c.close(reset)
}

func (l *link) hasOpenConn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		if c.Err() == nil {
			return true
		}
	}
	return false
}

// holdsPolls reports whether the server is holding requests on more connections than a few retries would.
func (l *link) holdsPolls() bool {
	const many = 8
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns)-len(l.idle) > many
}
