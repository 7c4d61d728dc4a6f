package route

import (
	"context"
	"time"

	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// Config configures a [Router]. Only Resolve may be left out. Where client.Config
// has a field of the same name, it means the same.
type Config struct {
	Servers  []Address
	Discover bool

	// Dial connects to addr. Host is the name or address that it was listed under, for TLS.
	// With an error, the Link means nothing.
	Dial func(ctx context.Context, addr, host string, timeout time.Duration) (Link, error)
	// Resolve looks up a name. Without it, names are dialled as they are.
	Resolve func(ctx context.Context, host string) ([]string, error)

	Timeout, DialTimeout, LeaderCheck, Rebalance time.Duration
	Backoff                                      retry.Backoff

	Logger   rpc.Logger
	OnDial   func(server string, took time.Duration, err error)
	OnRetire func(server string, err error)
	OnMove   func(server, reason string)
}
