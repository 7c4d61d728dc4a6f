package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
)

// Connect opens a connection for the link's pool.
func (l *link) Connect(ctx context.Context, upgrades bool) (*httpconn.Conn, error) {
	t, e, network, addr := l.cluster.transport, l.endpoint, "tcp", l.addr
	protocol := httpconn.Protocol{Target: e.String(), Upgrades: upgrades, Compress: !l.isLocal, NoteRead: l.noteBytes}
	var err error
	if protocol.Proxy, err = t.proxyFor(e); err == nil && e.Secure {
		if protocol.TLS, err = t.tlsConfig(e); err == nil && protocol.Proxy == nil {
			protocol.TLS.ServerName = cmp.Or(protocol.TLS.ServerName, e.tlsName())
		}
	}
	switch {
	case err != nil:
		return nil, l.dialFailed(ctx, route.Permanent(err))
	case protocol.Proxy != nil:
		addr = proxyAddress(protocol.Proxy)
		protocol.CheckTunnel = tunnelCheck(addr)
	case e.IsSocket():
		network, protocol.Target = "unix", "localhost:80"
	}
	raw, err := socket.Connect(ctx, t.config.Dial, network, addr, t.config.DialTimeout)
	if err != nil {
		if protocol.Proxy != nil {
			err = fmt.Errorf("the proxy %s: %w", addr, err)
		}
		return nil, l.dialFailed(ctx, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, t.config.Timeout, errNoAnswer)
	defer cancel()
	c, err := httpconn.Speak(ctx, raw, protocol)
	if err != nil && !errors.As(err, new(tunnelRefusal)) {
		err = explain(ctx, err, e)
	}
	if route.IsPermanent(err) {
		err = l.dialFailed(ctx, err)
	}
	return c, err
}

var errNoAnswer = errors.New("a new connection got no answer in time")

func (l *link) noteBytes(n int) {
	l.NoteRead()
	l.NoteData(n)
}

// dialFailed ends the link only if it has no connection that may still work (rule 23).
func (l *link) dialFailed(ctx context.Context, err error) error {
	if ctx.Err() == nil && !l.pool.HasOpenConn() {
		cause := err
		if route.IsPermanent(err) {
			cause = errors.New(err.Error()) // another server may do
		}
		l.LoseAfterWrites(cause)
	}
	return httpconn.DialError{Err: err}
}

// isLocal reports whether addr is on this machine, where compression costs a server more than it saves.
func (t *Transport) isLocal(e endpoint, addr string) bool {
	host, _, _ := net.SplitHostPort(addr) // a socket file has no port
	ip, _ := netip.ParseAddr(host)
	return e.IsSocket() || (ip.IsLoopback() || host == "localhost") && !t.usesProxy(e)
}
