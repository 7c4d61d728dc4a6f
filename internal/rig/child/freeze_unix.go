//go:build unix

package child

import (
	"os"
	"syscall"
)

// CanFreeze reports whether this system can freeze a process.
const CanFreeze = true

func freeze(p *os.Process) error { return p.Signal(syscall.SIGSTOP) }

func thaw(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
