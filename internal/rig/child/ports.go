package child

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"
)

// Blocks lie below every system's ephemeral range, so that no outgoing
// connection takes a server's port while the server is down.
const (
	firstPort = 12000
	blockSize = 64
	blocks    = 300
)

// Ports is a block of ports on 127.0.0.1 for children to listen on. Listening on
// its first port claims it against other processes that use this package.
type Ports struct {
	claim net.Listener
	next  int
	end   int
}

// ReservePorts claims a block until [Ports.Release].
func ReservePorts() (*Ports, error) {
	var err error
	for _, block := range rand.Perm(blocks) {
		base := firstPort + block*blockSize
		var claim net.Listener
		if claim, err = net.Listen("tcp", Loopback(base)); err == nil {
			return &Ports{claim: claim, next: base + 1, end: base + blockSize}, nil
		}
	}
	return nil, fmt.Errorf("no free block of loopback ports: %w", err)
}

// Take returns a free port of the block. It is not safe for concurrent use.
func (p *Ports) Take() (int, error) {
	for p.next < p.end {
		port := p.next
		p.next++
		if isFree(Loopback(port)) {
			return port, nil
		}
	}
	return 0, errors.New("too many servers: their block of ports is used up")
}

func isFree(addr string) bool {
	if l, err := net.Listen("tcp", addr); err != nil || l.Close() != nil {
		return false
	}
	// A child that was forked just then keeps the listener open until its own program begins.
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err != nil
}

// Release gives the block back.
func (p *Ports) Release() { _ = p.claim.Close() }

// Loopback returns the address of port on 127.0.0.1.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
