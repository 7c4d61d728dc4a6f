package consul

import (
	"fmt"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/settings"
	"github.com/punctual/punctual/rpc"
)

// Config says where the servers are and how to authenticate. Only Client.Servers
// is required. Printing a Config shows no token.
type Config struct {
	// Client holds the servers' RPC addresses, the timeouts, the logger and the
	// hooks. Its Dialect is ignored.
	Client client.Config
	// Datacenter is used for requests that name none. If it is empty, it is learned
	// from the servers, or under TLS from the client's certificate.
	Datacenter string
	// Token is asked for the ACL token on each attempt: [credentials.Token],
	// [credentials.TokenFile], or a function of your own.
	Token credentials.TokenSource
	// TLS turns TLS on if any of its fields is set. Servers must be named
	// server.<Datacenter>.consul, unless TLS.ServerName says otherwise.
	TLS credentials.TLS
}

var product = settings.Product{Dialect: rpc.Consul, Domain: "consul", RegionTerm: "datacenter"}

func (c Config) clientConfig() (client.Config, error) {
	cfg, err := product.ClientConfig(c.Client, cleanDatacenter(c.Datacenter), c.Token, c.TLS)
	if err != nil {
		return client.Config{}, fmt.Errorf("consul: %w", err)
	}
	return cfg, nil
}
