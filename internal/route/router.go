package route

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/rpc"
)

// SettledAfter is how long a connection or an attempt must last for its failure
// to count as the first of a new run, which is retried at once.
const SettledAfter = time.Second

// Router owns the session in use, and the one search for the next that all callers share (rule 11).
type Router struct {
	config  Config
	servers *serverList

	ctx     context.Context // ends with the client
	cancel  context.CancelFunc
	workers sync.WaitGroup

	current atomic.Pointer[Session] // stored under mu
	wakeup  atomic.Pointer[Wakeup]  // stored under mu

	mu        sync.Mutex // taken before the server list's
	search    *search
	waiters   int
	failures  int       // passes over the servers, and short-lived connections, in a row
	nextDial  time.Time // the end of the backoff
	hurriedAt time.Time
	dialErr   error // why there is no connection
	dialAddr  string
	allFailed chan struct{} // closed and replaced when every dial of a pass has failed
	limits    moveLimits
	trial     *Trial // the one under way
}

// New neither dials nor looks up names.
func New(config Config) *Router {
	r := &Router{config: config, servers: newServerList(config), limits: newMoveLimits(config), allFailed: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.wakeup.Store(newWakeup())
	return r
}

// Ready returns the session in use, or nil if there is none that works.
func (r *Router) Ready() *Session {
	if s := r.current.Load(); s != nil && s.Link.Unusable() == nil {
		return s
	}
	return nil
}

// NextWakeup should be taken before an attempt, so that the pause after it misses nothing.
func (r *Router) NextWakeup() *Wakeup { return r.wakeup.Load() }

// Context ends when the router is closed.
func (r *Router) Context() context.Context { return r.ctx }

// LastDial is why the client has no connection, if a dial has failed since it had one.
func (r *Router) LastDial() (addr string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dialAddr, r.dialErr
}

// HasChoice reports whether there may be more than one server.
func (r *Router) HasChoice() bool { return r.servers.mayHaveSeveral() }

// revive goes back to a session that was silent, unless another has replaced it.
func (r *Router) revive(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Ready() == s {
		r.stopSearchLocked()
		r.dialAddr, r.dialErr = "", nil
		r.wakeLocked(nil)
	}
}

// SetServers replaces the list, and leaves a server that is not on it.
func (r *Router) SetServers(servers []Address) error {
	r.mu.Lock()
	if r.ctx.Err() != nil {
		r.mu.Unlock()
		return rpc.ErrClosed
	}
	s := r.current.Load()
	if changed := r.servers.replace(servers); changed {
		r.failures, r.nextDial = 0, time.Time{}
		if r.search != nil {
			notify(r.search.relisted)
		}
	}
	removed := s != nil && !r.servers.has(s.Addr)
	r.mu.Unlock()

	if removed {
		s.Link.Drain(&Superseded{Reason: reasonRemoved})
	}
	return nil
}

// setPeers takes the peers that s names, unless the client has left it.
func (r *Router) setPeers(s *Session, peers []Address) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current.Load() == s {
		r.servers.setDiscovered(peers)
	}
}

// Close ends every session with [rpc.ErrClosed], and waits for the router's goroutines.
func (r *Router) Close() {
	r.mu.Lock()
	r.cancel()
	r.stopSearchLocked()
	r.current.Store(nil)
	r.wakeLocked(rpc.ErrClosed)
	r.mu.Unlock()
	r.workers.Wait()
}

// drop stops using a session that has failed or is draining, but never its replacement (rule 12).
func (r *Router) drop(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropLocked(s)
}

func (r *Router) dropLocked(s *Session) {
	searching := r.search != nil && r.search.move == nil // since s fell silent
	if r.current.CompareAndSwap(s, nil) && !searching {
		r.noteEndLocked(s)
	}
}

func (r *Router) noteEndLocked(s *Session) {
	r.stopSearchLocked() // it was a move; now any server will do
	r.forgetFailuresLocked(s)
	if why := s.Link.Unusable(); errors.Is(why, ErrLost) || errors.Is(why, ErrGoingAway) {
		r.servers.markFailed(s.Addr)
		r.backOffLocked()
	}
}

// forgetFailuresLocked ends a run of failures, if s lasted long enough.
func (r *Router) forgetFailuresLocked(s *Session) {
	if time.Since(s.since) >= SettledAfter {
		r.failures = 0
	}
}

func (r *Router) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wakeLocked(nil)
}

func (r *Router) wakeLocked(err error) {
	if t := r.trial; t != nil && t.session != nil { // it has no leader check, and may have been forwarded to a leader that froze
		t.session.Link.Recall("", Superseded{Reason: "the trial is out of date"})
	}
	old := r.wakeup.Swap(newWakeup())
	old.err = err
	close(old.fired)
}
