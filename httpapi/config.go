package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Config configures a [Transport]. Every field is optional. Those without a
// comment mean what they do in [client.Config], and have the same defaults.
type Config struct {
	// Servers are the agents or servers of one cluster, as http://host:port or https://host:port,
	// with or without a path prefix, or as unix:///path. A request to any of them may go to any
	// other. The first is preferred. A name stands for all its addresses.
	// Where a prefix could be taken for a page of the web UI or for an API call, end it with /v1.
	//
	// A request to any other host goes only to that host. localhost, 127.0.0.1 and ::1 are one host.
	// A socket is addressed as http://localhost, or as https://localhost if it leads to a port with TLS.
	Servers []string

	// Timeout is how long a request that does not block is retried. It does not cut off
	// an attempt on a server that is alive; the request's context does. The default is 15 s.
	Timeout time.Duration
	// MaxWait caps the wait of each attempt. A GET that has no answer [Config].KeepAlive after that is
	// sent again. Set it behind a load balancer, where no probe can see that one back end
	// is frozen. It must be at least a second. The default is no cap.
	MaxWait time.Duration
	// MaxConns is the most connections to one server. Polls that find no room take turns. It must be at least 8.
	// The transport's checks, streams and the requests of a lock's holder never wait, so they can go beyond it.
	// The default, 0, finds the server's own limit, and leaves room for other programs.
	MaxConns int

	Grace, Slack                                     time.Duration
	DialTimeout, KeepAlive, LeaderCheck, IdleTimeout time.Duration
	Backoff                                          retry.Backoff
	// MaxReplyBytes fails larger replies with [rpc.ErrTooLarge]. Streams have no limit. The default is 256 MiB.
	MaxReplyBytes int

	// TLS is called for each connection to an https address. By default a request to Nomad follows the
	// variables of [NomadTLS], and one to Consul those of [ConsulTLS], as they were when [New] was called.
	TLS     func() (*tls.Config, error)
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Resolve func(ctx context.Context, host string) ([]string, error)

	Logger rpc.Logger
	// Hooks get a Method such as "GET /v1/jobs", with no key, ID or query.
	Hooks client.Hooks
}

// shortestMaxWait is the least wait that the engine takes for one that a server has used.
const shortestMaxWait = route.SettledAfter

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
	var tooShort error
	if c.MaxWait != 0 && c.MaxWait < shortestMaxWait {
		tooShort = errors.New("httpapi.Config.MaxWait is less than a second")
	}
	var tooFew error
	if c.MaxConns != 0 && c.MaxConns < httpconn.FewestConns {
		tooFew = fmt.Errorf("httpapi.Config.MaxConns is %d; it must be at least %d, or 0 to find the server's limit", c.MaxConns, httpconn.FewestConns)
	}
	return errors.Join(
		tooShort, tooFew,
		defaults.Fill("httpapi.Config.Timeout", &c.Timeout, defaults.Timeout),
		defaults.Fill("httpapi.Config.Grace", &c.Grace, defaults.Grace),
		defaults.Fill("httpapi.Config.Slack", &c.Slack, defaults.Slack),
		defaults.Fill("httpapi.Config.DialTimeout", &c.DialTimeout, defaults.DialTimeout),
		defaults.Fill("httpapi.Config.KeepAlive", &c.KeepAlive, defaults.KeepAlive),
		defaults.Fill("httpapi.Config.LeaderCheck", &c.LeaderCheck, defaults.LeaderCheck),
		defaults.Fill("httpapi.Config.IdleTimeout", &c.IdleTimeout, defaults.IdleTimeout),
		defaults.Fill("httpapi.Config.Backoff.Min", &c.Backoff.Min, 0),
		defaults.Fill("httpapi.Config.Backoff.Max", &c.Backoff.Max, 0),
		defaults.Fill("httpapi.Config.MaxReplyBytes", &c.MaxReplyBytes, defaults.MaxReplyBytes),
	)
}
