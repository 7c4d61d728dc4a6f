package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/testhook"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/retry"
)

// Server answers calls on any number of listeners. It is safe for concurrent use.
type Server struct {
	config   Config
	spec     *dialect.Spec
	acceptor transport.Acceptor
	routes   atomic.Pointer[map[routeKey]*route] // replaced, never changed

	stopping   context.Context // ends when Shutdown or Close begins
	stop       context.CancelFunc
	closed     context.Context // ends when connections are to be closed
	closeConns context.CancelFunc

	large             largeBodies
	replies, outlines keeper // of topics
	calls             atomic.Int64
	conns             atomic.Int64

	mu      sync.Mutex // orders stop with workers.Add, and changes to routes
	workers sync.WaitGroup

	serving     context.Context // a child of stopping, which SetServing ends and replaces under mu
	stopServing context.CancelFunc
}

// New checks the configuration, and returns a server with no methods.
func New(config Config) (*Server, error) {
	spec, err := dialect.Of(config.Dialect)
	if err != nil {
		return nil, fmt.Errorf("server.Config.Dialect: %w", err)
	}
	if err := config.complete(); err != nil {
		return nil, err
	}
	// A client also has streams that are idle, being refused, or being closed.
	maxStreams := 2*min(config.MaxCalls, math.MaxInt32/4) + 8*transport.MaxAbandoned
	s := &Server{config: config, spec: spec, acceptor: transport.Acceptor{Spec: spec, TLS: config.TLS, MaxStreams: maxStreams}}
	s.large.fresh.limit, s.large.slow.limit, s.large.bySize = freshBudget, slowBudget, map[int]*largeBody{}
	s.routes.Store(&map[routeKey]*route{})
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.closed, s.closeConns = context.WithCancel(context.Background())
	// An outline lasts until the next poll of a watch that holds its reply has ended.
	wait := min(config.MaxWait, longestWait)
	s.replies.life, s.outlines.life = replyLife, wait+dialect.MaxJitter(wait)+replyLife
	s.SetServing(true)
	return s, nil
}

// Serve accepts connections until the listener fails, and then closes it. After
// [Server.Shutdown] or [Server.Close] it returns nil.
func (s *Server) Serve(listener net.Listener) error {
	if listener == nil {
		return errors.New("server: the listener is nil")
	}
	if !s.addWorker() {
		listener.Close()
		return nil
	}
	defer s.workers.Done()
	defer listener.Close()
	defer context.AfterFunc(s.stopping, func() { listener.Close() })()

	hook, _ := listener.(testhook.Listener)
	for failures := 0; ; {
		raw, err := listener.Accept()
		switch {
		case err == nil:
			failures = 0
			s.admit(raw, hook)
		case s.stopping.Err() != nil:
			return nil
		case isTemporary(err): // out of file descriptors, say
			failures++
			s.config.Logger.Warn("cannot accept a connection", "error", err)
			select {
			case <-time.After(retry.Backoff{}.Pause(failures)):
			case <-s.stopping.Done():
			}
		default:
			return fmt.Errorf("server: %w", err)
		}
	}
}

func isTemporary(err error) bool {
	var temporary interface{ Temporary() bool }
	return errors.As(err, &temporary) && temporary.Temporary()
}

// addWorker adds a worker, unless the server is stopping.
func (s *Server) addWorker() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Err() != nil {
		return false
	}
	s.workers.Add(1)
	return true
}

func (s *Server) admit(raw net.Conn, hook testhook.Listener) {
	if !addUpTo(&s.conns, s.config.MaxConns) {
		s.config.Logger.Warn("connection refused: MaxConns reached", "client", raw.RemoteAddr())
		raw.Close()
		return
	}
	s.workers.Go(func() {
		defer s.conns.Add(-1)
		s.serveConn(raw, hook)
	})
}
