package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/rpc"
)

const (
	// shutdownLinger is how long a connection without calls stays open for its client to
	// leave. A write sent before the client learned of the shutdown is then refused. On a closed
	// connection its outcome would be unknown.
	shutdownLinger   = time.Second
	lingerCheckEvery = 50 * time.Millisecond
)

var errShuttingDown = fmt.Errorf("the server is shutting down: %w", rpc.ErrUnavailable)

// Shutdown stops the server gracefully. It closes the listeners, asks clients to
// move, releases the polls parked in [Block], refuses new calls, and waits for the
// others to be answered. If ctx ends first it closes all connections, and returns
// the context's error without waiting for handlers.
func (s *Server) Shutdown(ctx context.Context) error {
	if ctx == nil {
		return errors.New("server: the context is nil")
	}
	s.beginStopping()
	ended := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(ended)
	}()
	defer s.closeConns()
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops the server at once. It closes all connections, which cancels the handlers'
// contexts. It waits for the handlers, so a handler must not call it.
func (s *Server) Close() error {
	s.closeConns()
	s.beginStopping()
	s.workers.Wait()
	return nil
}

func (s *Server) beginStopping() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	s.replies.close()
	s.outlines.close()
}

// endWithServer ends one connection when the server stops, or stops serving.
func (s *Server) endWithServer(p *peer) {
	defer p.Close(errShuttingDown)
	select {
	case <-p.Done():
		return
	case <-p.serving.Done():
	}
	if s.closed.Err() != nil {
		return
	}
	p.GoAway()
	check := time.NewTicker(lingerCheckEvery)
	defer check.Stop()
	for lastBusy := time.Now(); time.Since(lastBusy) < shutdownLinger; {
		select {
		case <-p.Done():
			return
		case <-s.closed.Done():
			return
		case <-check.C:
		}
		if p.calls.Load() > 0 || !p.Flushed() {
			lastBusy = time.Now()
		}
	}
}
