package acceptance

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A proxy passes TCP connections on to one address, until the test ends.
type proxy struct {
	listener net.Listener
	workers  sync.WaitGroup
	requests sync.RWMutex // while it is locked, what clients send is held

	mu           sync.Mutex
	holding      bool
	passed, held []net.Conn
}

func startProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{listener: listener}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.pass(conn, target)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		p.cut(&p.held)
		p.cut(&p.passed)
		p.workers.Wait()
	})
	return p
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

func (p *proxy) pass(from net.Conn, target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holding {
		p.held = append(p.held, from)
		return
	}
	to, err := net.Dial("tcp", target)
	if err != nil {
		from.Close()
		return
	}
	p.passed = append(p.passed, from, to)
	relay := func(dst io.WriteCloser, src net.Conn) {
		_, _ = io.Copy(dst, src) // however it ends, the peer must hear of it
		dst.Close()
	}
	p.workers.Go(func() { relay(heldWriter{to, &p.requests}, from) })
	p.workers.Go(func() { relay(from, to) })
}

type heldWriter struct {
	io.WriteCloser
	hold *sync.RWMutex
}

func (w heldWriter) Write(p []byte) (int, error) {
	w.hold.RLock()
	defer w.hold.RUnlock()
	return w.WriteCloser.Write(p)
}

// holdNew accepts further connections, and passes nothing on.
func (p *proxy) holdNew() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holding = true
}

// refuseNew closes the port, and the connections that were held.
func (p *proxy) refuseNew() {
	p.listener.Close()
	p.cut(&p.held)
}

// cutPassed closes the connections that work.
func (p *proxy) cutPassed() { p.cut(&p.passed) }

func (p *proxy) cut(conns *[]net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range *conns {
		conn.Close()
	}
	*conns = nil
}
