//go:build !unix

package child

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
)

func startNative(cmd *exec.Cmd, exitsOnEOF bool) (func(), error) {
	if !exitsOnEOF {
		return nil, fmt.Errorf("on %s it could outlive this process; use Linux or macOS: %w", runtime.GOOS, errors.ErrUnsupported)
	}
	return func() {}, cmd.Start()
}
