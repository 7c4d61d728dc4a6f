//go:build unix

package child

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// startWatched starts cmd beside a shell that kills it when a pipe from this
// process closes. It builds on Linux too, so that it is tested there.
func startWatched(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dog := exec.Command("/bin/sh", "-c", `read -r line; kill -9 "$0"`, strconv.Itoa(cmd.Process.Pid))
	dog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err = dog.StdinPipe(); err == nil {
		err = dog.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("start its watchdog: %w", err)
	}
	return func() {
		// Kill before Wait closes the pipe: the child's id may be reused by then.
		_ = dog.Process.Kill()
		_ = dog.Wait()
	}, nil
}
