package nomad

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

// Client calls the servers of a Nomad cluster. It is safe for concurrent use.
type Client struct {
	rpc       *client.Client
	namespace string
}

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
	return &Client{rpc: c, namespace: cmp.Or(cfg.Namespace, DefaultNamespace)}, nil
}

// Close ends every call and watch, and releases the connections.
func (c *Client) Close() error { return c.rpc.Close() }

// RPC returns the client beneath c. It sends c's token and region, but knows
// nothing of namespaces: [Call] and [Watch] add that.
func (c *Client) RPC() *client.Client { return c.rpc }

// Call is [client.Call], in c's namespace unless req names one.
// Req must embed [Scope].
func Call[Req, Reply any, PReq scoped[Req]](ctx context.Context, c *Client, m rpc.Method[Req, Reply], req Req) (*Reply, error) {
	PReq(&req).fillNamespace(c.namespace)
	return client.Call(ctx, c.rpc, m, req)
}

// Watch is [client.Watch], in c's namespace unless req names one.
// Req must embed [Scope].
func Watch[Req, Reply any, PReq scoped[Req]](ctx context.Context, c *Client, m rpc.QueryMethod[Req, Reply], req Req, opts ...client.WatchOption) Updates[Reply] {
	PReq(&req).fillNamespace(c.namespace)
	return client.Watch(ctx, c.rpc, m, req, opts...)
}

// Updates is what a watch yields: the present state, then each change.
// [client.Watch] says when it yields an error and when it ends.
type Updates[Reply any] = iter.Seq2[client.Update[Reply], error]

// yieldError yields err as [client.Watch] would, and reports whether the loop goes on.
func yieldError[T any](ctx context.Context, err error, yield func(T, error) bool) bool {
	var zero T
	return ctx.Err() == nil && yield(zero, err) && !errors.Is(err, rpc.ErrClosed)
}
