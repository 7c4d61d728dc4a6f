//go:build !unix

package socket

import "net"

// HasUnread cannot tell on this system.
func HasUnread(net.Conn) bool { return false }
