package localcluster

import (
	"cmp"
	"errors"
	"fmt"
)

// Product is the kind of server.
type Product int

// The products that a cluster can run.
const (
	Nomad Product = iota
	Consul
)

func (p Product) String() string {
	if p == Consul {
		return "consul"
	}
	return "nomad"
}

// Config describes a cluster.
type Config struct {
	Product Product
	Binary  string // the program; [ForTest] fills it in
	Servers int    // 1 by default

	// Region is Nomad's region ("global" by default) or Consul's datacenter ("dc1").
	Region string
	// Join federates the new cluster with one of another region.
	Join *Cluster
	// ACL turns on ACLs that deny by default. [Cluster.Token] may do anything.
	ACL bool
	// TLS makes the RPC port require mutual TLS.
	TLS *TLSFiles
	// HTTPS makes the HTTP port require it too.
	HTTPS bool
	// Advertise is given each Nomad server's RPC address, and returns the one at which the
	// other servers reach it, such as a proxy's. It must be on 127.0.0.1.
	Advertise func(rpc string) string
	// Extra is HCL for every server and agent, in a second file that overrides the first.
	Extra string
}

// TLSFiles names PEM files. The certificate serves as both server and client,
// under the name server.<region>.nomad or server.<datacenter>.consul.
type TLSFiles struct{ CA, Cert, Key string }

func (c Config) withDefaults() (Config, error) {
	if c.Binary == "" {
		return c, errors.New("localcluster: Config.Binary is empty")
	}
	if c.Servers < 0 {
		return c, fmt.Errorf("localcluster: Config.Servers is %d", c.Servers)
	}
	if c.Advertise != nil && c.Product != Nomad {
		return c, errors.New("localcluster: Config.Advertise is only for Nomad")
	}
	if c.HTTPS && c.TLS == nil {
		return c, errors.New("localcluster: Config.HTTPS needs Config.TLS")
	}
	c.Servers = cmp.Or(c.Servers, 1)
	if c.Product == Consul {
		c.Region = cmp.Or(c.Region, "dc1")
	}
	c.Region = cmp.Or(c.Region, "global")
	return c, nil
}
