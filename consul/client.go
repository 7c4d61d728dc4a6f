package consul

import (
	"iter"

	"github.com/punctual/punctual/client"
)

// Client calls the servers of a Consul cluster. It is safe for concurrent use.
type Client struct{ rpc *client.Client }

// New checks cfg and returns a client. It does not dial.
func New(cfg Config) (*Client, error) {
	clientConfig, err := cfg.clientConfig()
	if err != nil {
		return nil, err
	}
	c, err := client.New(clientConfig)
	if err != nil {
		return nil, err
	}
	return &Client{rpc: c}, nil
}

// Close ends every call and watch, and releases the connections.
func (c *Client) Close() error { return c.rpc.Close() }

// RPC returns the client beneath c, which sends c's token and datacenter.
func (c *Client) RPC() *client.Client { return c.rpc }

// Updates is what a watch yields: the present state, then each change.
// [client.Watch] says when it yields an error and when it ends.
type Updates[Reply any] = iter.Seq2[client.Update[Reply], error]

// converted passes each reply through convert.
func converted[From, To any](updates Updates[From], convert func(*From) *To) Updates[To] {
	return func(yield func(client.Update[To], error) bool) {
		for update, err := range updates {
			result := client.Update[To]{Reset: update.Reset}
			if err == nil {
				result.Reply = convert(update.Reply)
			}
			if !yield(result, err) {
				return
			}
		}
	}
}
