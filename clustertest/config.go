package clustertest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// Config describes a cluster. The zero value is three Nomad servers in memory.
type Config struct {
	// Servers is how many servers start. The default is 3. The first one leads.
	Servers int

	// Dialect is the protocol to speak and the product to imitate.
	Dialect rpc.Dialect

	// TCP makes the servers listen on loopback ports, which any client or
	// process can dial. Such a cluster cannot run inside testing/synctest.
	TCP bool

	// Latency is how long bytes take between a client and a server, each way.
	Latency time.Duration

	// Election is the time from the loss of a leader to the next one, given a
	// quorum. For the first half of it the servers still name the old leader.
	// The default is 2 s.
	Election time.Duration

	// Region, if set, is the cluster's region or datacenter, and a request with
	// a Region field (Nomad) or Datacenter field (Consul) is refused unless it
	// names it. If empty, the name is "global" or "dc1" and is not checked.
	Region string

	// MaxWait caps the wait of a blocking query. The default is 5 minutes for
	// Nomad and 10 for Consul.
	MaxWait time.Duration

	// KeepAbandoned makes a query stay on its server after its caller has gone,
	// as it does on Nomad and Consul. By default it ends, as with package server,
	// so that [Stats].Parked counts only the polls that someone waits for.
	KeepAbandoned bool

	// TLS, if set, is the servers' TLS configuration. Set the client's own on
	// the result of [Cluster.ClientConfig].
	TLS func() (*tls.Config, error)

	// Logger receives the servers' logs. The default is silence.
	Logger rpc.Logger

	// NewServer, if set, makes each server, also at a restart. Return one with your service's own
	// settings and routes; the cluster serves and closes it. It then has no built-in methods, and TLS, MaxWait and
	// Logger do not apply. [ServerOf] gives the server's address from ctx, which ends when the server is killed.
	// NewServer must not call the cluster's methods, or wait.
	NewServer func(ctx context.Context) (*server.Server, error)
}

func (cfg Config) withDefaults() (Config, error) {
	switch {
	case cfg.Servers < 0:
		return cfg, errors.New("Config.Servers is negative")
	case cfg.Latency < 0:
		return cfg, errors.New("Config.Latency is negative")
	case cfg.Election < 0:
		return cfg, errors.New("Config.Election is negative")
	case cfg.MaxWait < 0:
		return cfg, errors.New("Config.MaxWait is negative")
	case cfg.Dialect != rpc.Nomad && cfg.Dialect != rpc.Consul:
		return cfg, fmt.Errorf("Config.Dialect is %d, not rpc.Nomad or rpc.Consul", int(cfg.Dialect))
	}
	cfg.Servers = cmp.Or(cfg.Servers, 3)
	cfg.Election = cmp.Or(cfg.Election, 2*time.Second)
	cfg.MaxWait = cmp.Or(cfg.MaxWait, productOf(cfg.Dialect).maxWait)
	return cfg, nil
}
