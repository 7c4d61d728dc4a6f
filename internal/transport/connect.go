package transport

import (
	"context"
	"net"
	"sync"
	"time"
)

// connect makes the TCP connection. If ctx allows more than Timeout, a fresh try starts beside
// the others after each Timeout. The kernel repeats a lost SYN less and less often, so a single
// long try would be slow to notice that a partition has healed.
func (d *Dialer) connect(ctx context.Context, addr string) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	var tries sync.WaitGroup
	defer tries.Wait()
	end, _ := ctx.Deadline()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, returned := make(chan result), make(chan struct{})
	defer close(returned)
	for {
		tries.Go(func() {
			conn, err := d.Net(ctx, "tcp", addr)
			select {
			case results <- result{conn, err}:
			case <-returned:
				if err == nil {
					conn.Close()
				}
			}
		})
		var again <-chan time.Time
		if time.Until(end) > d.Timeout {
			again = time.After(d.Timeout)
		}
		select {
		case r := <-results:
			return r.conn, r.err
		case <-again:
		}
	}
}
