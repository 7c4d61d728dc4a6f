//go:build unix

package child

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const roleVariable = "CHILD_TEST_TETHER"

var starters = map[string]starter{
	"native":   startNative,
	"watchdog": func(cmd *exec.Cmd, _ bool) (func(), error) { return startWatched(cmd) },
	"none":     func(cmd *exec.Cmd, _ bool) (func(), error) { return func() {}, cmd.Start() },
}

func TestMain(m *testing.M) {
	if name := os.Getenv(roleVariable); name != "" {
		beParent(starters[name])
	}
	goleak.VerifyTestMain(m)
}

// beParent freezes a child that inherits descriptor 3, prints its id and waits to be killed.
func beParent(startCmd starter) {
	p, err := start(Command{Path: "sleep", Args: []string{"60"}, Log: os.DevNull}, startCmd)
	if err == nil {
		err = p.Freeze()
	}
	if err != nil {
		panic(err)
	}
	fmt.Println(p.PID())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

// orphan kills the parent of a frozen child. The pipe reaches EOF when the child is gone.
func orphan(t *testing.T, starter string) (pipe *os.File, pid int) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close() })
	parent := exec.Command(os.Args[0])
	parent.Env, parent.ExtraFiles = append(os.Environ(), roleVariable+"="+starter), []*os.File{w}
	_, err = parent.StdinPipe()
	require.NoError(t, err)
	out, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	w.Close()
	_, err = fmt.Fscan(bufio.NewReader(out), &pid)
	require.NoError(t, err)
	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	return r, pid
}

func TestFrozenChildDiesWithItsParent(t *testing.T) {
	for _, starter := range []string{"native", "watchdog"} {
		t.Run(starter, func(t *testing.T) {
			pipe, _ := orphan(t, starter)
			require.NoError(t, pipe.SetReadDeadline(time.Now().Add(10*time.Second)))
			_, err := pipe.Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF)
		})
	}
	t.Run("control", func(t *testing.T) {
		pipe, pid := orphan(t, "none")
		require.NoError(t, pipe.SetReadDeadline(time.Now().Add(300*time.Millisecond)))
		_, err := pipe.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	})
}

func TestChildOutlivesTheThreadThatAskedForIt(t *testing.T) {
	started := make(chan *Process)
	for range 4 { // the main thread never ends, so one try could prove nothing
		go func() {
			runtime.LockOSThread() // the thread ends with this goroutine
			p, err := Start(Command{Path: "sleep", Args: []string{"60"}, Log: os.DevNull})
			assert.NoError(t, err)
			started <- p
		}()
		p := <-started
		require.NotNil(t, p)
		assert.Never(t, func() bool { return p.Status() != "" }, 100*time.Millisecond, 10*time.Millisecond)
		p.Kill()
		assert.Equal(t, "signal: killed", p.Status())
	}
}

func TestFreezeSilencesAndThawResumes(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	p, err := Start(Command{Path: "/bin/sh", Args: []string{"-c", "sleep 0.5; echo done"}, Log: log})
	require.NoError(t, err)
	defer p.Kill()
	done := func() bool { return LogTail(log) == "done\n" }

	require.NoError(t, p.Freeze())
	assert.Never(t, done, time.Second, 20*time.Millisecond)
	require.NoError(t, p.Thaw())
	assert.Eventually(t, done, 10*time.Second, 20*time.Millisecond)
}

func TestBlocksOfPortsDoNotOverlap(t *testing.T) {
	seen := map[int]bool{}
	for range 60 { // enough that random picks alone would collide
		ports, err := ReservePorts()
		require.NoError(t, err)
		t.Cleanup(ports.Release)
		port, err := ports.Take()
		require.NoError(t, err)
		require.False(t, seen[port], "port %d was given twice", port)
		seen[port] = true
	}
}

func TestAPortIsFreeThoughOtherProgramsAreStarting(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var starting sync.WaitGroup
	defer starting.Wait()
	defer stop()
	for range 4 {
		starting.Go(func() {
			for ctx.Err() == nil {
				assert.NoError(t, exec.Command("true").Run())
			}
		})
	}
	ports, err := ReservePorts()
	require.NoError(t, err)
	defer ports.Release()
	for range 500 {
		unused := *ports
		port, err := unused.Take()
		require.NoError(t, err)
		l, err := net.Listen("tcp", Loopback(port))
		require.NoError(t, err)
		require.NoError(t, l.Close())
	}
}

func TestStopKillsOnlyAProgramThatStays(t *testing.T) {
	for trap, want := range map[string]string{"exit 3": "exit status 3", "": "signal: killed"} {
		p := ForTest(t, nil, "sh", "-c", fmt.Sprintf("trap %q TERM; echo ready; while :; do sleep 0.05; done", trap))
		require.Eventually(t, func() bool { return p.Output() == "ready\n" }, time.Minute, 10*time.Millisecond)
		p.Stop(2 * time.Second)
		assert.Equal(t, want, p.Status())
	}
}
