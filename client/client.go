package client

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/transport"
)

// Client talks to one cluster, through one server at a time and one connection.
// It is safe for concurrent use, and meant to be shared.
type Client struct {
	config *Config
	spec   *dialect.Spec
	engine *engine.Engine
	region *region

	lastNamed *atomic.Pointer[named]
}

// New checks the configuration. It neither dials nor looks up names: the first call does.
func New(config Config) (*Client, error) {
	spec, err := dialect.Of(config.Dialect)
	if err != nil {
		return nil, fmt.Errorf("client.Config.Dialect: %w", err)
	}
	servers, err := input.RPCServers("client.Config.Servers", config.Servers, spec)
	if err != nil {
		return nil, err
	}
	if err := config.complete(); err != nil {
		return nil, err
	}
	c := &Client{lastNamed: new(atomic.Pointer[named]), config: &config, spec: spec, region: newRegion()}
	c.engine = engine.New(engine.Config{
		Route: route.Config{
			Servers: servers, Discover: config.Discover, Dial: c.dial, Resolve: config.Resolve, Logger: config.Logger, Backoff: config.Backoff, Hooks: config.Hooks,
			Timeout: config.Timeout, DialTimeout: config.DialTimeout, LeaderCheck: config.LeaderCheck, Rebalance: config.Rebalance,
		},
		Grace: config.Grace, Slack: config.Slack, KeepAlive: config.KeepAlive,
	})
	return c, nil
}

func (c *Client) dial(ctx context.Context, addr string, listed route.Address, timeout time.Duration) (route.Link, error) {
	config := c.config
	dialer := transport.Dialer{
		Spec: c.spec, Net: config.Dial, TLS: config.TLS, MaxReplyBytes: config.MaxReplyBytes,
		Timeout: config.DialTimeout, KeepAlive: config.KeepAlive, IdleTimeout: config.IdleTimeout, KeepSilent: config.Timeout,
	}
	return dialer.Dial(ctx, addr, listed.Host, timeout)
}

// SetServers replaces the list of servers, those that were discovered included. If
// the server in use is not on it, polls move and keep their deadlines, and writes
// in flight finish first. After an error the old list stands.
func (c *Client) SetServers(servers []string) error {
	addrs, err := input.RPCServers("client.SetServers: servers", servers, c.spec)
	if err != nil {
		return err
	}
	return c.engine.Router.SetServers(addrs)
}

// Close ends all calls with [rpc.ErrClosed], and returns when the client's own
// goroutines have ended. It may be called more than once.
func (c *Client) Close() error {
	c.engine.Router.Close()
	return nil
}
