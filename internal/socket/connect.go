package socket

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// DialFunc is the type of [net.Dialer.DialContext].
type DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// WithTimeout bounds a whole dial. It may take longer than usual, if the last one timed out.
func WithTimeout(ctx context.Context, usual, timeout time.Duration) (context.Context, context.CancelFunc) {
	timedOut := fmt.Errorf("no answer within %v", usual)
	if timeout > usual {
		timedOut = fmt.Errorf("%w, nor in a longer try of %v", timedOut, timeout)
	}
	return context.WithTimeoutCause(ctx, timeout, timedOut)
}

// Connect dials. If ctx allows more than each, a fresh try starts beside the others
// that often. The kernel repeats a lost SYN less and less often, so a single
// long try would be slow to notice that a partition has healed.
func Connect(ctx context.Context, dial DialFunc, network, addr string, each time.Duration) (net.Conn, error) {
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
			conn, err := dial(ctx, network, addr)
			select {
			case results <- result{conn, err}:
			case <-returned:
				if err == nil {
					conn.Close()
				}
			}
		})
		var again <-chan time.Time
		if time.Until(end) > each {
			again = time.After(each)
		}
		select {
		case r := <-results:
			if r.err != nil && ctx.Err() != nil {
				return nil, context.Cause(ctx) // net's would pass for the caller's own deadline
			}
			return r.conn, r.err
		case <-again:
		}
	}
}
