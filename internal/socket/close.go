package socket

import "net"

// Close closes from the innermost wrapper outwards, since TLS would block
// to send its closing alert. After an ordinary close the kernel keeps sending what it
// holds, so a write that was given up could still be applied when a partition ends.
func Close(conn net.Conn, discardUnsent bool) {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok && discardUnsent {
		_ = tcp.SetLinger(0) // fails only on a socket that is closed already
	}
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		Close(wrapper.NetConn(), discardUnsent)
	}
	conn.Close()
}
