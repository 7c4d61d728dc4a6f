package client

import (
	"fmt"

	"github.com/punctual/punctual/internal/dialect"
)

// Client talks to one cluster, through one server at a time and one connection.
// It is safe for concurrent use, and meant to be shared.
type Client struct {
	pool   *pool
	region *region
}

// New checks the configuration. It neither dials nor looks up names: the first call does.
func New(config Config) (*Client, error) {
	spec, err := dialect.Of(config.Dialect)
	if err != nil {
		return nil, fmt.Errorf("client.Config.Dialect: %w", err)
	}
	servers, err := parseAddresses("client.Config.Servers", config.Servers, spec)
	if err != nil {
		return nil, err
	}
	if err := config.complete(); err != nil {
		return nil, err
	}
	return &Client{pool: newPool(config, spec, servers), region: newRegion()}, nil
}

// SetServers replaces the list of servers, those that were discovered included. If
// the server in use is not on it, polls move and keep their deadlines, and writes
// in flight finish first. After an error the old list stands.
func (c *Client) SetServers(servers []string) error {
	addrs, err := parseAddresses("client.SetServers: servers", servers, c.pool.spec)
	if err != nil {
		return err
	}
	return c.pool.setServers(addrs)
}

// Close ends all calls with [rpc.ErrClosed], and returns when the client's own
// goroutines have ended. It may be called more than once.
func (c *Client) Close() error {
	c.pool.close()
	return nil
}
