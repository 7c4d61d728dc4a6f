package child

import (
	"io"
	"os"
)

// LogTail returns the last few kilobytes of a child's log, for an error message.
func LogTail(path string) string {
	const limit = 4 << 10
	f, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		_, _ = f.Seek(-limit, io.SeekEnd) // on failure, read from the start
	}
	tail, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil {
		return err.Error()
	}
	return string(tail)
}
