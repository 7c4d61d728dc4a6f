package contender

import (
	"context"
	"net"
)

// idleLimit is how many idle streams or connections a pool keeps: one for each
// caller, so that no timed call opens one. Nomad's and Consul's servers keep as many streams.
const idleLimit = 64

// dialBriefly is for contenders that need a connection for each poll. Closing it
// leaves no TIME_WAIT behind, or a few rounds would use up the machine's ports.
func dialBriefly(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return conn, conn.(*net.TCPConn).SetLinger(0)
}

// acceptEach serves each connection on a goroutine of its own, and then closes it.
func acceptEach(l net.Listener, serve func(net.Conn)) error {
	for {
		conn, err := l.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}
