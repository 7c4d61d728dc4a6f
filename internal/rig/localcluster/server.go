package localcluster

import (
	"fmt"
	"sync"

	"github.com/punctual/punctual/internal/rig/child"
)

// Server is one member of a cluster, or one of its client agents, which has no RPC address. It keeps
// its addresses and data across restarts. Its methods are safe for concurrent use.
type Server struct {
	Name              string
	RPC, HTTP, Gossip string // host:port
	URL               string // of the HTTP API

	advertised string // RPC, unless Config.Advertise gave another address
	// spare is Consul's WAN gossip port. Nomad is told that Consul is there, and finds nothing.
	ports   struct{ rpc, http, gossip, spare int }
	command child.Command

	mu      sync.Mutex
	process *child.Process // nil once killed
	frozen  bool
}

// Kill ends the server with SIGKILL and waits until it is gone.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
}

func (s *Server) kill() {
	if s.process != nil {
		s.process.Kill()
	}
	s.process, s.frozen = nil, false
}

// Restart starts the server again, killing it first if it runs. It does not
// wait for the server to rejoin: [Cluster.Wait] does.
func (s *Server) Restart() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
	if s.isAgent() {
		s.process, err = startAgentProcess(s.command, s.HTTP)
	} else {
		s.process, err = child.Start(s.command)
	}
	return err
}

// Freeze stops the server with SIGSTOP.
func (s *Server) Freeze() error { return s.signal((*child.Process).Freeze, true) }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() error { return s.signal((*child.Process).Thaw, false) }

func (s *Server) signal(send func(*child.Process) error, frozen bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return fmt.Errorf("%s is not running", s.Name)
	}
	if err := send(s.process); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	s.frozen = frozen
	return nil
}

// Up reports whether the server is neither killed nor frozen.
func (s *Server) Up() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process != nil && !s.frozen
}

// Log returns the end of the server's log.
func (s *Server) Log() string { return child.LogTail(s.command.Log) }

// crashed returns an error if the server ended without being killed.
func (s *Server) crashed() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil || s.process.Status() == "" {
		return nil
	}
	return fmt.Errorf("%s ended by itself (%s); its log ends:\n%s", s.Name, s.process.Status(), s.Log())
}
