package route

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/hooks"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Config configures a [Router]. Only Resolve may be left out, and with PreferFirst, Rebalance.
// Where client.Config
// has a field of the same name, it means the same.
type Config struct {
	Servers  []Address
	Discover bool
	// PreferFirst has the router use the first server whenever that is well, and not rebalance.
	PreferFirst bool

	// Dial connects to addr. Listed is the entry of Servers that it stands for.
	// With an error, the Link means nothing.
	Dial func(ctx context.Context, addr string, listed Address, timeout time.Duration) (Link, error)
	// Resolve looks up a name. Without it, names are dialled as they are.
	Resolve func(ctx context.Context, host string) ([]string, error)

	Timeout, DialTimeout, LeaderCheck, Rebalance time.Duration
	Backoff                                      retry.Backoff

	Logger rpc.Logger
	Hooks  hooks.Hooks
}
