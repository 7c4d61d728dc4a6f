package clustertest

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/punctual/punctual/client"
)

// TB is the part of [testing.TB] that a cluster needs.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Cluster is a group of servers in this process. Its methods are safe for
// concurrent use, also from timers and handlers.
//
// Methods name servers by address. Those that take a list of addresses act on
// every server when the list is empty. An address that is not the cluster's
// panics.
type Cluster struct {
	t       TB
	cfg     Config
	product product
	running sync.WaitGroup
	ended   context.Context // done once the cleanup has begun

	// writer is held while a write computes the next state. It is a channel
	// because that runs the user's code, which may sleep inside a bubble.
	writer chan struct{}

	// mu guards what follows and every node. It is never held across a wait or
	// a call to the user's code.
	mu          sync.Mutex
	changed     chan struct{} // closed and replaced by settle
	settleTimer *time.Timer   // runs settle when time alone will change something

	nodes  []*node
	added  int // servers ever added, which numbers the next
	mounts []mount
	links  map[route]*link

	election  election
	state     *state
	nextIndex uint64
	tables    int
	restores  int // counts the restores that end parked polls

	tableWrites map[string]bool // the methods of HandleWrite
	requests    map[string][]Request
	failures    map[string]failure
	afterCommit []func(receiver *node) error
}

// New starts a cluster, which stops when the test ends.
func New(t TB, cfg Config) *Cluster {
	t.Helper()
	cfg, err := cfg.withDefaults()
	if err != nil {
		t.Fatalf("clustertest: %v", err)
		return nil
	}
	emptyTimerPool()
	c := &Cluster{
		t:           t,
		cfg:         cfg,
		product:     productOf(cfg.Dialect),
		writer:      make(chan struct{}, 1),
		changed:     make(chan struct{}),
		links:       map[route]*link{},
		state:       &state{},
		nextIndex:   2,
		tableWrites: map[string]bool{},
		requests:    map[string][]Request{},
		failures:    map[string]failure{},
	}
	var end context.CancelFunc
	c.ended, end = context.WithCancel(context.Background())
	t.Cleanup(func() {
		end()
		c.close()
	})
	if cfg.NewServer == nil {
		c.mountStatus()
	}
	for range cfg.Servers {
		c.Add()
	}
	c.Elect()
	return c
}

// emptyTimerPool drops the timers that yamux has pooled. A sync.Pool forgets an
// item in the second collection after it was put.
func emptyTimerPool() {
	runtime.GC()
	runtime.GC()
}

func (c *Cluster) close() {
	c.Kill()
	c.Heal() // lets the clients see their connections end
	c.running.Wait()
	emptyTimerPool()
}

// ClientConfig returns a configuration that reaches the cluster. Change it as
// the test needs, but keep or wrap its Dial.
func (c *Cluster) ClientConfig() client.Config {
	cfg := client.Config{Servers: c.Addrs(), Dialect: c.cfg.Dialect}
	if !c.cfg.TCP {
		cfg.Dial = c.dial
	}
	return cfg
}

// Client returns a new client with [Cluster.ClientConfig], as changed by each
// function in adjust. It is closed when the test ends.
func (c *Cluster) Client(adjust ...func(*client.Config)) *client.Client {
	c.t.Helper()
	cfg := c.ClientConfig()
	for _, f := range adjust {
		f(&cfg)
	}
	cl, err := client.New(cfg)
	if err != nil {
		c.t.Fatalf("clustertest: %v", err)
		return nil
	}
	c.t.Cleanup(func() { _ = cl.Close() })
	return cl
}

// Addrs returns the servers' addresses, oldest first, killed servers included.
func (c *Cluster) Addrs() []string {
	return c.addrs(func(*node) bool { return true })
}

// Followers returns the addresses of all servers but the leader.
func (c *Cluster) Followers() []string {
	return c.addrs(func(n *node) bool { return !c.leads(n) })
}

// Leader returns the address of the server that can commit a write now, or ""
// if none can. The servers themselves take a while to notice a loss.
func (c *Cluster) Leader() string {
	if addrs := c.addrs(c.leads); len(addrs) > 0 {
		return addrs[0]
	}
	return ""
}

func (c *Cluster) addrs(keep func(*node) bool) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var addrs []string
	for _, n := range c.nodes {
		if keep(n) {
			addrs = append(addrs, n.addr)
		}
	}
	return addrs
}

// Add starts a further server at a new address, which it returns.
func (c *Cluster) Add() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.added++
	n := &node{state: &state{}, pipes: map[*pipe]struct{}{}}
	if !c.cfg.TCP {
		n.addr = fmt.Sprintf("127.255.%d.%d:%d", c.added/256, c.added%256, c.product.port)
	}
	c.start(n)
	c.nodes = append(c.nodes, n)
	c.settle()
	return n.addr
}

// Remove kills servers and takes them out of the cluster, so that they are no
// longer peers and no longer count toward the quorum.
func (c *Cluster) Remove(addrs ...string) {
	c.apply(addrs, func(n *node) {
		n.partitioned = false
		c.stop(n)
		c.nodes = slices.DeleteFunc(c.nodes, func(m *node) bool { return m == n })
	})
}

// apply changes the named servers in one step.
func (c *Cluster) apply(addrs []string, change func(*node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.named(addrs) {
		change(n)
	}
	c.settle()
}

func (c *Cluster) named(addrs []string) []*node {
	if len(addrs) == 0 {
		return slices.Clone(c.nodes)
	}
	nodes := make([]*node, len(addrs))
	for i, addr := range addrs {
		if nodes[i] = c.find(addr); nodes[i] == nil {
			panic(fmt.Sprintf("clustertest: no server has the address %q", addr))
		}
	}
	return nodes
}

func (c *Cluster) find(addr string) *node {
	for _, n := range c.nodes {
		if n.addr == addr {
			return n
		}
	}
	return nil
}

// await returns once ready, which runs under c.mu, is true.
func (c *Cluster) await(ctx context.Context, ready func() bool) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		ok, changed := ready(), c.changed
		c.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
