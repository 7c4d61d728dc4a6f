package server

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/rpc"
)

// catchUpTime is short, since another replica may be able to answer at once.
const catchUpTime = 500 * time.Millisecond

// ErrBehind is the error of a replica that lacks writes which the call must see. The client tries a read
// again, and after two such errors tries another server. It is no refusal, since a handler may wait after
// its commit. In a write that has committed nothing yet, pass it through [Refuse].
var ErrBehind = fmt.Errorf("this replica is behind: %w", rpc.ErrUnavailable)

// Await returns nil once the index has reached least, or [ErrBehind] if that takes more than half a second.
//
// A client believes any index from a read that has no AllowStale and no MinQueryIndex, and takes a
// lower one for a restore. So before such a read, a replica asks its store for the latest index, and awaits it.
func (x *Index) Await(ctx context.Context, least uint64) error {
	if x.Load() >= least {
		return nil
	}
	timeout := time.NewTimer(catchUpTime)
	defer timeout.Stop()
	for {
		current, changed := x.watch()
		if current >= least {
			return nil
		}
		select {
		case <-changed:
		case <-timeout.C:
			return ErrBehind
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// SetServing takes a replica out of service, such as one that has lost touch with its store or has yet to
// load it. With false, the server sends its clients away as [Server.Shutdown] does, and turns new ones
// away until it is called with true. A new server is serving.
func (s *Server) SetServing(serving bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !serving {
		s.stopServing()
	} else if s.serving == nil || s.serving.Err() != nil {
		s.serving, s.stopServing = context.WithCancel(s.stopping)
	}
}

// servingContext ends when the connections that are made now must go.
func (s *Server) servingContext() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.serving
}
