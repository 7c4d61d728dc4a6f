package child

import (
	"os/exec"
	"syscall"
)

func startNative(cmd *exec.Cmd, _ bool) (func(), error) {
	// A group of its own keeps the terminal's Ctrl-C for the parent alone.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return func() {}, cmd.Start()
}
