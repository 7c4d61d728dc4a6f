package stress

import (
	"context"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
)

// A cluster is a set of server processes that hold numbered values under numbered keys.
type cluster interface {
	// addrs returns the addresses that the run's clients use, for RPC or for HTTP. They also name the servers.
	addrs() []string
	process(addr string) process
	// leader returns the leader's address, or "" if this kind of cluster has none.
	leader(ctx context.Context) (string, error)
	// settle waits until every server is a full member. It fails if one has crashed.
	settle(ctx context.Context) error
	close()

	// These use RPC. Over HTTP, all clusters are asked alike: see [httpCaller].
	get(ctx context.Context, c *client.Client, key int, opts query.Options) (reading, error)
	put(ctx context.Context, c *client.Client, key int, value uint64) (index uint64, err error)
}

type process interface {
	Kill()
	Restart() error
	Freeze() error
	Thaw() error
}

// A reading is what a reply said.
type reading struct {
	index      uint64 // the reply's
	value      uint64 // 0 if the key was never written
	valueIndex uint64 // where the value was written
}
