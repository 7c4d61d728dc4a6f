package clustertest

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

// backlog is how many connections can wait for a server to accept them.
const backlog = 4096

// listener hands a server its ends of new pipes.
type listener struct {
	addr    net.Addr
	pending chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newListener(addr string) *listener {
	return &listener{
		addr:    net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr)),
		pending: make(chan net.Conn, backlog),
		closed:  make(chan struct{}),
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.pending:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }

// dial connects in memory. Like TCP, it hangs during a partition, is refused by
// a dead server, and succeeds with a frozen one.
func (c *Cluster) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	var end *conn
	err := c.await(ctx, func() bool {
		n := c.find(addr)
		if n != nil && n.partitioned {
			return false
		}
		if n != nil && n.process != nil {
			end = c.admit(n.process, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 32768 + n.accepted%32768})
		}
		return true
	})
	if end != nil {
		return end, nil
	}
	if err == nil {
		err = syscall.ECONNREFUSED
	}
	return nil, &net.OpError{Op: "dial", Net: network, Addr: dialAddr(addr), Err: err}
}

// dialAddr is an address as the caller wrote it, which need not be valid.
type dialAddr string

func (dialAddr) Network() string  { return "tcp" }
func (a dialAddr) String() string { return string(a) }

// admit returns the client's end of a new connection to p, or nil if p cannot
// take one. The caller holds c.mu.
func (c *Cluster) admit(p *process, from net.Addr) *conn {
	n := p.node
	if n.process != p || len(p.listener.pending) == backlog {
		return nil
	}
	for old := range n.pipes {
		if old.finished() {
			delete(n.pipes, old)
		}
	}
	pipe := newPipe(from, p.listener.addr, c.cfg.Latency)
	pipe.throttle(n.bandwidth)
	pipe.hold(n.frozen, n.partitioned)
	n.pipes[pipe] = struct{}{}
	n.accepted++
	p.listener.pending <- pipe.server
	return pipe.client
}
