//go:build !unix

package child

import (
	"errors"
	"fmt"
	"os"
)

// CanFreeze reports whether this system can freeze a process.
const CanFreeze = false

var errNoFreeze = fmt.Errorf("freezing a process needs SIGSTOP: %w", errors.ErrUnsupported)

func freeze(*os.Process) error { return errNoFreeze }

func thaw(*os.Process) error { return errNoFreeze }
