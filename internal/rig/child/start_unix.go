//go:build unix && !linux

package child

import "os/exec"

func startNative(cmd *exec.Cmd, _ bool) (func(), error) { return startWatched(cmd) }
