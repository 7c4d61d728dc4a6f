//go:build unix

package proxy_test

import (
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/cmd/punctual/internal/proxy"
)

// The tests change directory, since a socket's whole path must be short.
const socketFile = "proxy.sock"

func listenOn(t *testing.T, path string) (net.Listener, error) {
	address, err := proxy.ParseAddress("unix://"+path, false)
	require.NoError(t, err)
	return address.Listen()
}

func TestSocketFileIsPrivateFromItsFirstMoment(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0))
	stop, modes := make(chan struct{}), make(chan map[fs.FileMode]bool)
	go func() {
		seen := map[fs.FileMode]bool{}
		for {
			if info, err := os.Lstat(socketFile); err == nil {
				seen[info.Mode()] = true
			}
			select {
			case <-stop:
				modes <- seen
				return
			default:
			}
		}
	}()

	for range 500 {
		listener, err := listenOn(t, socketFile)
		require.NoError(t, err)
		info, err := os.Lstat(socketFile)
		require.NoError(t, err)
		require.Equal(t, fs.ModeSocket|0o600, info.Mode())
		require.NoError(t, listener.Close())
		require.NoFileExists(t, socketFile)
	}

	close(stop)
	for mode := range <-modes {
		assert.Equal(t, fs.ModeSocket|0o600, mode)
	}
	assert.Zero(t, syscall.Umask(0), "the mask is put back")
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	other, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketFile})
	require.NoError(t, err)
	other.SetUnlinkOnClose(false)
	_, err = listenOn(t, socketFile)
	require.ErrorContains(t, err, "another program is listening")
	require.FileExists(t, socketFile)
	other.Close()

	require.NoError(t, os.WriteFile("file", []byte("data"), 0o600))
	require.NoError(t, os.Mkdir("directory", 0o700))
	require.NoError(t, os.Symlink(socketFile, "link"))
	for _, path := range []string{"file", "directory", "link"} {
		_, err = listenOn(t, path)
		assert.ErrorContains(t, err, "is not a socket", path)
		_, err = os.Lstat(path)
		assert.NoError(t, err)
	}

	listener, err := listenOn(t, socketFile)
	require.NoError(t, err)
	listener.Close()
}

func TestCloseLeavesAFileThatTookTheSocketsName(t *testing.T) {
	t.Chdir(t.TempDir())
	listener, err := listenOn(t, socketFile)
	require.NoError(t, err)
	require.NoError(t, os.Remove(socketFile))
	require.NoError(t, os.WriteFile(socketFile, []byte("data"), 0o600))

	require.NoError(t, listener.Close())

	assert.FileExists(t, socketFile)
}

func TestSocketPathThatIsTooLongIsExplained(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := listenOn(t, strings.Repeat("x", 200))
	assert.ErrorContains(t, err, "this one has 200")
}
