package transport

import (
	"net"
	"sync"
)

// gatherBytes is how many bytes of TLS records share a system call.
const gatherBytes = 48 << 10

var gathered = sync.Pool{New: func() any { return new(make([]byte, 0, gatherBytes+17<<10)) }}

// gatheringConn lies beneath a server's TLS, which makes a system call for each record of at most 16 KiB.
type gatheringConn struct {
	net.Conn

	mu   sync.Mutex // TLS may also write while it reads
	held *[]byte    // nil except during gather
}

// gather runs write, and joins the records that it makes.
func (c *gatheringConn) gather(write func() error) error {
	c.mu.Lock()
	c.held = gathered.Get().(*[]byte)
	c.mu.Unlock()

	err := write()

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && len(*c.held) > 0 {
		_, err = c.Conn.Write(*c.held)
	}
	*c.held = (*c.held)[:0]
	gathered.Put(c.held)
	c.held = nil
	return err
}

func (c *gatheringConn) Write(p []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.Conn.Write(p)
	}
	if *c.held = append(*c.held, p...); len(*c.held) >= gatherBytes {
		_, err = c.Conn.Write(*c.held)
		*c.held = (*c.held)[:0]
	}
	return len(p), err
}
