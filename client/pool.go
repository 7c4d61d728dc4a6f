package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// settledAfter is how long a connection or an attempt must last for its failure
// to count as the first of a new run, which is retried at once.
const settledAfter = time.Second

// pool owns the connection in use, and the one search for the next that all callers share.
type pool struct {
	config Config
	spec   *dialect.Spec
	dialer transport.Dialer

	ctx     context.Context // ends with the client
	cancel  context.CancelFunc
	workers sync.WaitGroup

	current atomic.Pointer[session] // stored under mu
	news    atomic.Pointer[news]    // stored under mu

	mu        sync.Mutex
	servers   serverList
	search    *search
	waiters   int
	failures  int       // passes over the servers, and short-lived connections, in a row
	nextDial  time.Time // the end of the backoff
	hurriedAt time.Time
	dialErr   error // why there is no connection
	dialAddr  string
	moves     int // in a row
	nextMove  time.Time
}

// news ends pauses: a connection came up, a leader was named, or no dial can succeed.
type news struct {
	came chan struct{}
	err  error // set before came is closed
}

func newPool(config Config, spec *dialect.Spec, servers []address) *pool {
	p := &pool{config: config, spec: spec, servers: newServerList(servers, config.Resolve != nil)}
	p.dialer = transport.Dialer{
		Spec: spec, Net: config.Dial, TLS: config.TLS, MaxReplyBytes: config.MaxReplyBytes,
		Timeout: config.DialTimeout, KeepAlive: config.KeepAlive, IdleTimeout: config.IdleTimeout,
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.news.Store(&news{came: make(chan struct{})})
	return p
}

// announce wakes all who wait for news. The caller holds p.mu.
func (p *pool) announce(err error) {
	old := p.news.Swap(&news{came: make(chan struct{})})
	old.err = err
	close(old.came)
}

// ready returns the session in use, or nil if there is none that works.
func (p *pool) ready() *session {
	if s := p.current.Load(); s != nil && s.conn.Unusable() == nil {
		return s
	}
	return nil
}

// await waits for a session. At due it cuts the pool's backoff short, and at until
// it gives up with transport.ErrOverdue.
func (p *pool) await(ctx context.Context, due, until time.Time) (*session, error) {
	wakeAt := until
	if time.Now().Before(due) {
		wakeAt = due
	}
	timer := time.NewTimer(time.Until(wakeAt))
	defer timer.Stop()
	for {
		s, news, err := p.join()
		if news == nil {
			return s, err
		}
		select {
		case <-news.came:
			err = news.err
		case <-ctx.Done():
			err = ctx.Err()
		case <-timer.C:
			if time.Now().Before(until) {
				p.hurry()
				timer.Reset(time.Until(until))
			} else {
				err = transport.ErrOverdue
			}
		}
		p.mu.Lock()
		p.waiters--
		p.mu.Unlock()
		if err != nil {
			return nil, err
		}
	}
}

// join returns a session, or else counts the caller as a waiter for news of one.
func (p *pool) join() (*session, *news, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil, nil, rpc.ErrClosed
	}
	if s := p.current.Load(); s != nil {
		if s.conn.Unusable() == nil {
			return s, nil, nil
		}
		p.drop(s)
	}
	p.waiters++
	if p.search == nil {
		p.startSearch(nil)
	}
	return nil, p.news.Load(), nil
}

// hurry ends the backoff for a poll that is due. It does so at most once a
// second, or the deadlines of many polls would make a hot loop of dials.
func (p *pool) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.search != nil && time.Since(p.hurriedAt) >= time.Second {
		p.hurriedAt, p.nextDial = time.Now(), time.Time{} // also for a new search, should this one end just now
		raise(p.search.hurry)
	}
}

// lastDial is why the client has no connection, if a dial has failed since it had one.
func (p *pool) lastDial() (addr string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dialAddr, p.dialErr
}

// drop stops using a session that has failed or is draining, but never its
// replacement. The caller holds p.mu.
func (p *pool) drop(s *session) {
	if !p.current.CompareAndSwap(s, nil) {
		return
	}
	p.stopSearch() // a move; what is needed now is any server at all
	if time.Since(s.since) >= settledAfter {
		p.failures = 0
	}
	if why := s.conn.Unusable(); errors.Is(why, transport.ErrLost) || errors.Is(why, transport.ErrGoingAway) {
		p.servers.shun(s.addr)
		p.backOff()
	}
}

// backOff counts a failure to keep a connection. The caller holds p.mu.
func (p *pool) backOff() {
	p.failures++
	p.nextDial = time.Now().Add(p.config.Backoff.Pause(p.failures))
}

// adopt makes s the session in use, if its search is still wanted.
func (p *pool) adopt(from *search, s *session) bool {
	p.mu.Lock()
	if p.search != from {
		p.mu.Unlock()
		return false
	}
	p.stopSearch()
	recovered := from.warned
	p.dialAddr, p.dialErr = "", nil
	old := p.current.Swap(s)
	if old != nil && !from.move.voluntary {
		p.servers.shun(old.addr)
	}
	p.workers.Go(s.run)
	p.announce(nil)
	p.mu.Unlock()

	if old != nil {
		old.conn.Drain(&transport.Superseded{Reason: from.move.reason})
	}
	if recovered {
		p.config.Logger.Info("connected again", "server", s.addr)
	}
	return true
}

func (p *pool) setServers(servers []address) error {
	p.mu.Lock()
	if p.ctx.Err() != nil {
		p.mu.Unlock()
		return rpc.ErrClosed
	}
	changed := !sameElements(p.servers.given, servers)
	p.servers.replace(servers)
	if changed {
		p.failures, p.nextDial = 0, time.Time{}
		p.stopSearch()
		if p.waiters > 0 && p.current.Load() == nil {
			p.startSearch(nil)
		}
	}
	s := p.current.Load()
	removed := s != nil && !p.servers.has(s.addr)
	p.mu.Unlock()

	if removed {
		s.conn.Drain(&transport.Superseded{Reason: "the server was removed from the list"})
	}
	return nil
}

func (p *pool) close() {
	p.mu.Lock()
	p.cancel()
	p.stopSearch()
	p.current.Store(nil)
	p.announce(rpc.ErrClosed)
	p.mu.Unlock()
	p.workers.Wait()
}

// raise signals on a channel with room for one, without waiting.
func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
