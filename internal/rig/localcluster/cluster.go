package localcluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/punctual/punctual/internal/rig/child"
)

// Cluster is a set of running servers. Its methods are safe for concurrent use.
type Cluster struct {
	cfg   Config
	dir   string
	http  *http.Client
	token string

	mu      sync.Mutex
	ports   *child.Ports
	servers []*Server
	agents  []*Server
	added   int // never falls, so that no name is used twice
}

// Start starts a cluster and waits until it is ready, as [Cluster.Wait] does.
// The servers run until [Cluster.Close], or until this process ends.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	c := &Cluster{cfg: cfg}
	if c.http, err = cfg.apiClient(); err != nil {
		return nil, err
	}
	if c.ports, err = child.ReservePorts(); err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("start %s: %w", cfg.Product, err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.dir, err = os.MkdirTemp("", "punctual-"+c.cfg.Product.String()+"-"); err != nil {
		return err
	}
	if _, err := c.grow(c.cfg.Servers); err != nil {
		return err
	}
	if c.cfg.ACL {
		if c.cfg.Product == Consul {
			c.token = consulToken
		}
		if c.token, err = c.bootstrapACL(ctx); err != nil {
			return err
		}
	}
	return c.ready(ctx)
}

func (c *Cluster) ready(ctx context.Context) error {
	if err := c.Wait(ctx); err != nil {
		return err
	}
	return c.until(ctx, "the cluster to finish starting", c.initialised)
}

// grow starts n more servers and returns the last.
func (c *Cluster) grow(n int) (*Server, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := len(c.servers)
	for range n {
		c.added++
		s := &Server{Name: fmt.Sprintf("%s-%d", c.cfg.Product, c.added)}
		for _, port := range []*int{&s.ports.rpc, &s.ports.http, &s.ports.gossip, &s.ports.spare} {
			var err error
			if *port, err = c.ports.Take(); err != nil {
				return nil, err
			}
		}
		s.RPC, s.HTTP, s.Gossip = child.Loopback(s.ports.rpc), child.Loopback(s.ports.http), child.Loopback(s.ports.gossip)
		s.URL = c.cfg.url(s.HTTP)
		if s.advertised = s.RPC; c.cfg.Advertise != nil {
			s.advertised = c.cfg.Advertise(s.RPC)
		}
		c.servers = append(c.servers, s)
	}
	for _, s := range c.servers[old:] {
		if err := c.configure(s, c.servers, ""); err != nil {
			return nil, err
		}
		if err := s.Restart(); err != nil {
			return nil, err
		}
	}
	return c.servers[len(c.servers)-1], nil
}

// Add starts a new server at a new address and waits until it has a vote.
func (c *Cluster) Add(ctx context.Context) (*Server, error) {
	s, err := c.grow(1)
	if err != nil {
		return nil, err
	}
	return s, c.Wait(ctx)
}

// Remove kills a server for good and takes away its vote. The others must have a quorum without it.
func (c *Cluster) Remove(ctx context.Context, s *Server) error {
	s.Kill()
	c.mu.Lock()
	c.servers = slices.DeleteFunc(c.servers, func(other *Server) bool { return other == s })
	c.mu.Unlock()
	return c.until(ctx, s.Name+" to leave", func(ctx context.Context) error { return c.removeDeadPeer(ctx, s) })
}

// Rebuild kills the servers and starts them again with no data, so that indexes begin anew. The addresses
// and the management token stay, and agents keep running. It waits as [Start] does.
func (c *Cluster) Rebuild(ctx context.Context) error {
	for _, s := range c.Servers() {
		s.Kill()
	}
	for _, s := range c.Servers() {
		if err := errors.Join(os.RemoveAll(c.dataDir(s)), s.Restart()); err != nil {
			return err
		}
	}
	if c.cfg.ACL {
		if _, err := c.bootstrapACL(ctx); err != nil {
			return err
		}
	}
	// Gossip alone takes half a minute to bring an agent back.
	for _, agent := range c.Agents() {
		join := func(ctx context.Context) error {
			return c.API(ctx, http.MethodPut, "/v1/agent/join/"+agent.Gossip, nil, nil)
		}
		if err := c.until(ctx, agent.Name+" to be found", join); err != nil {
			return err
		}
	}
	return c.ready(ctx)
}

// Servers returns all members, up or not, in the order they were added.
func (c *Cluster) Servers() []*Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.servers)
}

// Server returns the member with the given RPC address, its own or advertised, or nil.
func (c *Cluster) Server(rpcAddr string) *Server {
	for _, s := range c.Servers() {
		if s.RPC == rpcAddr || s.advertised == rpcAddr {
			return s
		}
	}
	return nil
}

// Addrs returns the RPC addresses of all members.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, s := range c.Servers() {
		addrs = append(addrs, s.RPC)
	}
	return addrs
}

// URLs returns the addresses of all members' HTTP APIs.
func (c *Cluster) URLs() []string {
	var urls []string
	for _, s := range c.Servers() {
		urls = append(urls, s.URL)
	}
	return urls
}

// Region returns Nomad's region or Consul's datacenter.
func (c *Cluster) Region() string { return c.cfg.Region }

// Token returns the management token, or "" without ACLs.
func (c *Cluster) Token() string { return c.token }

// Close kills the servers and agents, and deletes their files.
func (c *Cluster) Close() {
	for _, s := range c.processes() {
		s.Kill()
	}
	_ = os.RemoveAll(c.dir) // it is in the system's temporary directory
	c.ports.Release()
}

func (c *Cluster) up() []*Server {
	return slices.DeleteFunc(c.Servers(), func(s *Server) bool { return !s.Up() })
}

func (c *Cluster) processes() []*Server { return slices.Concat(c.Servers(), c.Agents()) }
