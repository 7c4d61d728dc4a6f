package stress

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
)

// A caller is one client of the library, over RPC or HTTP.
type caller interface {
	get(ctx context.Context, key int, opts query.Options) (reading, error)
	// put fails with an error on which [rpc.OutcomeOf] works.
	put(ctx context.Context, key int, value uint64) (index uint64, err error)
	close()
}

func (r *run) newCaller(name string, servers []string, hooks client.Hooks) (caller, error) {
	cfg := client.Config{Servers: servers, KeepAlive: keepAlive, DialTimeout: dialTimeout, Hooks: hooks}
	if r.verbose {
		cfg.Logger = r.log.Named(name)
	}
	if r.http {
		return newHTTPCaller(r.program, cfg)
	}
	c, err := client.New(cfg)
	return rpcCaller{r.cluster, c}, err
}

type rpcCaller struct {
	cluster cluster
	client  *client.Client
}

func (c rpcCaller) get(ctx context.Context, key int, opts query.Options) (reading, error) {
	return c.cluster.get(ctx, c.client, key, opts)
}

func (c rpcCaller) put(ctx context.Context, key int, value uint64) (uint64, error) {
	return c.cluster.put(ctx, c.client, key, value)
}

func (c rpcCaller) close() { c.client.Close() }
