package clustertest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// listenTCP listens on addr, or on a new address if that is empty. Where the
// system has them, each server takes a loopback IP of its own, so that no other
// test is given its port while it is dead.
func listenTCP(addr string) (net.Listener, error) {
	if addr != "" {
		return net.Listen("tcp", addr)
	}
	if l, err := net.Listen("tcp", fmt.Sprintf("127.254.%d.%d:0", rand.N(256), 1+rand.N(254))); err == nil {
		return l, nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// acceptTCP joins each socket to a pipe, so that faults work as in memory.
func (c *Cluster) acceptTCP(p *process) {
	for {
		socket, err := p.port.Accept()
		if err != nil {
			return
		}
		c.mu.Lock()
		end := c.admit(p, socket.RemoteAddr())
		c.mu.Unlock()
		if end == nil {
			_ = socket.Close()
			continue
		}
		c.running.Go(func() {
			if _, err := io.Copy(end, socket); err != nil {
				_ = end.SetLinger(0) // a reset is how a close without linger looks from here
			}
			_ = end.Close()
		})
		c.running.Go(func() {
			defer socket.Close()
			// A client that has stopped reading must not hold up the cleanup.
			defer context.AfterFunc(c.ended, func() { _ = socket.Close() })()
			_, _ = io.Copy(socket, end)
		})
	}
}
