package client

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Config configures a [Client]. Only Servers is required; a zero value means the
// default. The functions must be safe for concurrent use, and must return when
// their context ends.
type Config struct {
	// Servers are RPC addresses, as host:port. The port defaults to the dialect's.
	// A name stands for all its addresses.
	Servers []string
	// Discover adds the servers that the cluster lists as its peers. They must be
	// reachable at the addresses that they advertise.
	Discover bool
	// Dialect is [rpc.Nomad] by default.
	Dialect rpc.Dialect

	// Timeout is the whole budget of a call that does not block. The default is 15 s.
	Timeout time.Duration
	// Grace is how long past its deadline a poll may look for a server to confirm
	// that nothing changed, and how long an outage a watch hides. The default is 15 s.
	Grace time.Duration
	// Slack is how much of the server's jitter a poll accepts past its deadline. With
	// the default of 50 ms an idle 5-minute poll takes about three requests; with a
	// sixteenth of the wait it takes one.
	Slack time.Duration
	// DialTimeout covers TCP, TLS and the first ping together. The default is 2 s.
	// After a timeout, the next dial to that server gets twice as long, up to Timeout.
	DialTimeout time.Duration
	// KeepAlive is the silence after which the client looks for another connection. The default is 3 s.
	KeepAlive time.Duration
	// LeaderCheck is how often a connection with waiting calls asks its server who
	// leads. The default is 1 s.
	LeaderCheck time.Duration
	// IdleTimeout closes a connection that no call has used. The default is 90 s.
	IdleTimeout time.Duration
	// Rebalance spreads clients over servers: after one to two times this long on one
	// connection, the client picks a server anew, unless a subscription is open. The default is 5 minutes.
	Rebalance time.Duration
	// Backoff paces retries and dials. By default it grows from 100 ms to 1 s.
	Backoff retry.Backoff
	// MaxReplyBytes fails larger replies with [rpc.ErrTooLarge]. The default is 256 MiB.
	MaxReplyBytes int
	// MaxDecodedBytes fails a reply that would take more memory once decoded, with
	// [rpc.ErrTooLarge]. The default is 32 times the reply's length, plus 64 MiB.
	MaxDecodedBytes int

	// TLS is called for each dial, so certificates can rotate. An empty ServerName
	// becomes the host in Servers. With TLS set the client never uses plain TCP.
	TLS func() (*tls.Config, error)
	// Identity is read for each attempt, and set on its copy of a [query.Identified]
	// request. If a server needs a region and this gives none, the client uses the server's own.
	Identity func(context.Context) (query.Identity, error)
	// Dial defaults to a [net.Dialer]. Its connections should have SetLinger, or a
	// NetConn method that leads to one that has; otherwise a write that was given up
	// during a partition can still land.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Resolve looks up the addresses of a name. It defaults to the system's resolver,
	// unless Dial is set: then names are passed to Dial as they are.
	Resolve func(ctx context.Context, host string) ([]string, error)

	// Logger hears of outages, once for each connection. The default is silence.
	Logger rpc.Logger
	// Hooks report what the client does.
	Hooks Hooks
}

// complete fills in the defaults, and names every field that is wrong.
func (c *Config) complete() error {
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
		if c.Resolve == nil {
			c.Resolve = net.DefaultResolver.LookupHost
		}
	}
	return errors.Join(
		defaults.Fill("client.Config.Timeout", &c.Timeout, defaults.Timeout),
		defaults.Fill("client.Config.Grace", &c.Grace, defaults.Grace),
		defaults.Fill("client.Config.Slack", &c.Slack, defaults.Slack),
		defaults.Fill("client.Config.DialTimeout", &c.DialTimeout, defaults.DialTimeout),
		defaults.Fill("client.Config.KeepAlive", &c.KeepAlive, defaults.KeepAlive),
		defaults.Fill("client.Config.LeaderCheck", &c.LeaderCheck, defaults.LeaderCheck),
		defaults.Fill("client.Config.IdleTimeout", &c.IdleTimeout, defaults.IdleTimeout),
		defaults.Fill("client.Config.Rebalance", &c.Rebalance, 5*time.Minute),
		defaults.Fill("client.Config.Backoff.Min", &c.Backoff.Min, 0),
		defaults.Fill("client.Config.Backoff.Max", &c.Backoff.Max, 0),
		defaults.Fill("client.Config.MaxReplyBytes", &c.MaxReplyBytes, defaults.MaxReplyBytes),
		defaults.Fill("client.Config.MaxDecodedBytes", &c.MaxDecodedBytes, 0),
	)
}
