package child

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Command describes a process to start.
type Command struct {
	Path string
	Args []string
	Env  []string // nil inherits the parent's
	Log  string   // the file to which its output is appended

	// ExitsOnEOF promises that the program exits when its standard input closes.
	ExitsOnEOF bool
}

// Process is a started child. Its methods are safe for concurrent use.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts the command. The caller ends it with [Process.Kill].
func Start(c Command) (*Process, error) { return start(c, startNative) }

// A starter starts cmd so that it ends with this process. release is called once cmd has exited.
type starter func(cmd *exec.Cmd, exitsOnEOF bool) (release func(), err error)

func start(c Command, startCmd starter) (*Process, error) {
	log, err := os.OpenFile(c.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(c.Path, c.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = c.Env, log, log
	if c.ExitsOnEOF {
		// cmd keeps our end open until Wait returns.
		if _, err := cmd.StdinPipe(); err != nil {
			return nil, err
		}
	}

	p := &Process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux signals a child when the thread that forked it ends, and Go may
		// end any thread that another goroutine locks. So hold this one.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()

		release, err := startCmd(cmd, c.ExitsOnEOF)
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // Status reports how it ended
		release()
		close(p.exited)
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", c.Path, err)
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Status says how the process ended, or returns "" while it lives.
func (p *Process) Status() string {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.String()
	default:
		return ""
	}
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Kill ends the process with SIGKILL, frozen or not, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.exited
}

// Stop asks the process to end, with SIGTERM, and kills it if it has not after grace.
func (p *Process) Stop(grace time.Duration) {
	if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	p.Kill()
}

// Freeze stops the process with SIGSTOP. Its sockets stay open and silent.
func (p *Process) Freeze() error { return freeze(p.cmd.Process) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() error { return thaw(p.cmd.Process) }
