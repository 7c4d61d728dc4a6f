//go:build unix && !linux

package child

import "os/exec"

func tie(cmd *exec.Cmd, _ bool) (func(), error) { return startWatched(cmd) }
