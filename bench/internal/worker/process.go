package worker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
	"time"

	"github.com/punctual/punctual/internal/rig/child"
)

const (
	socketVariable = "PUNCTUAL_BENCH_WORKER"
	startTimeout   = 30 * time.Second
	// callTimeout ends a run whose contender hangs.
	callTimeout = 2 * time.Minute
)

// roles has the receivers of commands, by name.
var roles = map[string]any{}

// Main never returns in a worker, and does nothing in any other process.
// Call it first in main and in TestMain.
func Main() {
	socket := os.Getenv(socketVariable)
	if socket == "" {
		return
	}
	if err := serveCommands(socket); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serveCommands serves the parent's commands until the parent exits.
func serveCommands(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	// Calls get a context that can end, as in any real program.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	commands := rpc.NewServer()
	roles["Self"], roles["Server"], roles["Client"] = new(self), new(serverRole), &clientRole{ctx: ctx}
	for name, role := range roles {
		if err := commands.RegisterName(name, role); err != nil {
			return err
		}
	}
	commands.ServeConn(conn)
	return nil
}

// Process is the parent's handle on a worker.
type Process struct {
	child    *child.Process
	commands *rpc.Client
	dir      string
	profile  string
}

// start starts a worker, profiles it unless profile is empty, and gives it its role.
func start[Result, Args any](ctx context.Context, program, profile, role string, args Args) (_ *Process, result Result, err error) {
	p := &Process{profile: profile}
	defer func() {
		if err != nil {
			p.Kill()
		}
	}()
	if err = p.spawn(program); err != nil {
		return nil, result, err
	}
	if result, err = call[Result](ctx, p, role, args); err == nil && profile != "" {
		_, err = call[None](ctx, p, "Self.StartCPUProfile", profile+".cpu.prof")
	}
	return p, result, err
}

func (p *Process) spawn(program string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if p.dir, err = os.MkdirTemp("", "punctual-bench-"); err != nil {
		return err
	}
	socket := &net.UnixAddr{Net: "unix", Name: filepath.Join(p.dir, "s")}
	l, err := net.ListenUnix("unix", socket)
	if err != nil {
		return err
	}
	defer l.Close()
	if err := l.SetDeadline(time.Now().Add(startTimeout)); err != nil {
		return err
	}
	p.child, err = child.Start(child.Command{Path: cmp.Or(program, self), Env: append(os.Environ(), socketVariable+"="+socket.Name), Log: p.log()})
	if err != nil {
		return err
	}
	conn, err := l.Accept()
	if err != nil {
		return fmt.Errorf("the worker did not start: %w\n%s", err, child.LogTail(p.log()))
	}
	p.commands = rpc.NewClient(conn)
	return nil
}

func (p *Process) log() string { return filepath.Join(p.dir, "log") }

// Kill ends the worker with SIGKILL, and waits until it is gone. It may be called again.
func (p *Process) Kill() {
	if p.child != nil {
		p.child.Kill()
	}
	if p.commands != nil {
		_ = p.commands.Close() // it may be closed already
	}
	_ = os.RemoveAll(p.dir) // it is in the system's temporary directory
}

// None is the argument or result of a command that has none.
type None struct{}

func call[Result, Args any](ctx context.Context, p *Process, command string, args Args) (zero Result, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("%s: no answer within %v", command, callTimeout))
	defer cancel()
	result := new(Result)
	select {
	case done := <-p.commands.Go(command, args, result, make(chan *rpc.Call, 1)).Done:
		if done.Error != nil {
			return zero, fmt.Errorf("%s: %w\n%s", command, done.Error, child.LogTail(p.log()))
		}
		return *result, nil
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}
