package clustertest

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/punctual/punctual/internal/frontend"
	"github.com/punctual/punctual/server"
)

// node is one server's place in the cluster. It outlasts restarts.
type node struct {
	addr    string
	process *process // nil while the server is dead

	frozen      bool
	partitioned bool  // from clients
	isolated    bool  // from the other servers
	denies      bool  // stale reads
	hangs       bool  // every call but the status calls
	failure     error // of every call but the status calls
	bandwidth   int   // of each connection, in bytes a second; 0 for no limit

	leader *node     // the server that it believes is the leader
	lostAt time.Time // when it last heard from a leader; zero while it does
	state  *state    // what it has replicated
	pinned *state    // if not nil, what its stale reads see instead
	wake   server.Index

	pipes    map[*pipe]struct{} // until both ends have closed
	accepted int
	parked   int
}

// process is one run of a server, from its start until it is killed.
type process struct {
	node     *node
	server   *server.Server
	listener *listener
	port     net.Listener // nil in memory
	ctx      context.Context
	cancel   context.CancelFunc
}

// mount adds one method's handler to a process.
type mount func(*process)

// connected reports whether n can exchange messages with other servers.
func (n *node) connected() bool {
	return n.process != nil && !n.frozen && !n.isolated
}

// view returns the state that a read on n sees.
func (n *node) view(stale bool) *state {
	if stale && n.pinned != nil {
		return n.pinned
	}
	return n.state
}

func (n *node) pin(s *state) {
	n.pinned = s
	n.wake.Next()
}

func (n *node) disconnect() {
	for p := range n.pipes {
		p.hangUp()
	}
}

func (c *Cluster) start(n *node) {
	if c.ended.Err() != nil {
		return
	}
	var err error
	p := &process{node: n}
	if c.cfg.TCP {
		if p.port, err = listenTCP(n.addr); err != nil {
			panic(fmt.Sprintf("clustertest: %v", err))
		}
		n.addr = p.port.Addr().String()
		c.running.Go(func() { c.acceptTCP(p) })
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if c.cfg.NewServer != nil {
		p.server, err = c.cfg.NewServer(context.WithValue(p.ctx, nodeKey{}, n))
	} else {
		p.server, err = server.New(server.Config{Dialect: c.cfg.Dialect, TLS: c.cfg.TLS, Logger: c.cfg.Logger, MaxWait: c.cfg.MaxWait})
	}
	if p.server == nil || err != nil {
		panic(fmt.Sprintf("clustertest: cannot make a server: %v", err))
	}
	p.listener = newListener(n.addr)
	for _, m := range c.mounts {
		m(p)
	}
	n.process = p
	var accepted net.Listener = p.listener
	if test, ok := c.t.(frontend.Provider); ok {
		accepted = test.FrontEnd(accepted)
	}
	c.running.Go(func() { _ = p.server.Serve(hookedListener{accepted, c, p}) })
}

func (c *Cluster) stop(n *node) {
	p := n.process
	if p == nil {
		return
	}
	n.disconnect()
	n.process, n.leader, n.frozen = nil, nil, false
	for pipe := range n.pipes {
		pipe.hold(false, n.partitioned)
	}
	p.cancel()
	if p.port != nil {
		_ = p.port.Close()
	}
	c.breakLinks(n)
	if c.election.leader == n {
		c.election.clearLeader(time.Now().Add(c.cfg.Election))
	}
	// Close waits for the handlers, and one of them may be the caller.
	c.running.Go(func() {
		_ = p.listener.Close()
		_ = p.server.Close()
	})
}

// install runs m on every process, present and future.
func (c *Cluster) install(m mount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		if n.process != nil {
			m(n.process)
		}
	}
	c.mounts = append(c.mounts, m)
}
