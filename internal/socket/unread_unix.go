//go:build unix

package socket

import (
	"net"
	"syscall"
)

// HasUnread reports whether the kernel holds bytes that have not been read from conn. It never waits.
func HasUnread(conn net.Conn) (unread bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only on a socket that is closed
			n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) // Go's sockets do not block
			unread = n > 0 && err == nil
		})
	}
	return unread
}
