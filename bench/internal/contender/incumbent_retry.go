package contender

import (
	"context"
	"crypto/tls"
	"sync"

	"github.com/punctual/punctual/bench/internal/workload"
)

// retryingClient is the incumbent in a plain loop: after an error it goes to the next
// server, with no pause, and asks for the whole wait again.
type retryingClient struct {
	addrs []string
	tls   *tls.Config

	mu      sync.Mutex
	current Client
}

func connectRetrying(addrs []string, config *tls.Config) (Client, error) {
	first, err := connectIncumbent(addrs, config)
	return &retryingClient{addrs: addrs, tls: config, current: first}, err
}

func (c *retryingClient) Get(ctx context.Context, item *workload.Item, after uint64) error {
	return c.retry(func(client Client) error { return client.Get(ctx, item, after) })
}

func (c *retryingClient) List(ctx context.Context, check workload.ListCheck) error {
	return c.retry(func(client Client) error { return client.List(ctx, check) })
}

func (c *retryingClient) retry(call func(Client) error) error {
	for client := c.other(nil); ; {
		err := call(client)
		if err == nil {
			return nil
		}
		if client = c.other(client); client == nil {
			return err
		}
	}
}

// other returns a client that is not the failed one, or nil if no server is left.
func (c *retryingClient) other(failed Client) Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.current == failed && len(c.addrs) > 1 {
		c.addrs = c.addrs[1:]
		if next, err := connectIncumbent(c.addrs, c.tls); err == nil {
			c.current = next
		}
	}
	if c.current == failed {
		return nil
	}
	return c.current
}
