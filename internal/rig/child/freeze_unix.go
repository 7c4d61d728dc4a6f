//go:build unix

package child

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// CanFreeze reports whether this system can freeze a process.
const CanFreeze = true

// freeze waits until the signal has taken effect, where /proc shows that. Until then a thread may still serve a request.
func freeze(p *os.Process) error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	for end := time.Now().Add(10 * time.Second); runs(p.Pid); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			return fmt.Errorf("process %d has not stopped", p.Pid)
		}
	}
	return nil
}

func runs(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // the pattern is well formed
	return slices.ContainsFunc(threads, func(path string) bool {
		stat, _ := os.ReadFile(path) // a thread may have ended
		state := stat[bytes.LastIndexByte(stat, ')')+1:]
		return len(state) > 1 && !bytes.ContainsAny(state[:2], "TtZX")
	})
}

func thaw(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
