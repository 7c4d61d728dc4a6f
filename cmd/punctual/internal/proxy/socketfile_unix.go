//go:build unix

package proxy

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

func listenOnFile(path string) (net.Listener, error) {
	if most := len(syscall.RawSockaddrUnix{}.Path) - 1; len(path) > most {
		return nil, fmt.Errorf("the path of a socket file can have at most %d bytes, and this one has %d", most, len(path))
	}
	if err := removeStaleSocket(path); err != nil {
		return nil, err
	}
	// A chmod afterwards would leave a moment in which anyone could connect.
	// The mask is the whole process's, but a proxy creates no other file.
	mask := syscall.Umask(0o177)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	syscall.Umask(mask)
	if err != nil {
		return nil, err
	}
	created, err := os.Lstat(path)
	if err != nil {
		listener.Close()
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // it would remove whatever has that name by then
	return &fileListener{listener, sync.OnceFunc(func() {
		if now, err := os.Lstat(path); err == nil && os.SameFile(created, now) {
			os.Remove(path)
		}
	})}, nil
}

// removeStaleSocket removes what a killed process left behind, and nothing else.
func removeStaleSocket(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists, and is not a socket", path)
	}
	switch conn, err := net.DialTimeout("unix", path, time.Second); {
	case err == nil:
		conn.Close()
		return fmt.Errorf("another program is listening on %s", path)
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	default:
		return fmt.Errorf("cannot tell whether the socket is in use: %w", err)
	}
}

type fileListener struct {
	net.Listener
	remove func()
}

func (l *fileListener) Close() error {
	l.remove()
	return l.Listener.Close()
}
