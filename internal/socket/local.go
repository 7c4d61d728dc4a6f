package socket

import (
	"errors"
	"syscall"
)

// IsLocalFault reports whether a dial failed because this machine is short of descriptors, ports or memory.
func IsLocalFault(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.EADDRNOTAVAIL || errno == syscall.ENOBUFS || errno == syscall.ENOMEM
}
