package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// session is one connection, and what the client knows of its server.
type session struct {
	pool  *pool
	addr  string
	conn  *transport.Conn
	since time.Time

	waiting    atomic.Int32  // attempts in flight
	streams    atomic.Int32  // of those, subscriptions
	used       chan struct{} // raised by each attempt
	leaderless atomic.Bool   // the server named no leader when last asked
	discoverAt time.Time     // when to ask for the peers; only watchLeader uses it
}

func newSession(p *pool, addr string, conn *transport.Conn) *session {
	return &session{pool: p, addr: addr, conn: conn, since: time.Now(), used: make(chan struct{}, 1)}
}

// discard closes a session that was never used. A nil one is fine.
func (s *session) discard() {
	if s != nil {
		s.conn.Close(errNoLongerNeeded)
		s.conn.Wait()
	}
}

// run looks after a session from its adoption to its end.
func (s *session) run() {
	p := s.pool
	defer context.AfterFunc(p.ctx, func() { s.conn.Close(rpc.ErrClosed) })()
	p.workers.Go(s.watchLeader)

	for s.sleep(p.config.Rebalance) && s.sleep(rand.N(p.config.Rebalance)) {
		p.rebalance(s)
	}
	p.mu.Lock()
	p.drop(s)
	p.mu.Unlock()
	if why, ok := errors.AsType[*transport.Superseded](s.conn.Unusable()); ok && why != transport.ErrIdle {
		p.config.Logger.Debug("left a server", "server", s.addr, "reason", why.Reason)
		runHook(p, p.config.Hooks.Move, MoveEvent{Server: s.addr, Reason: why.Reason})
	}

	s.conn.Wait()
	if err := s.conn.Err(); errors.Is(err, transport.ErrLost) {
		p.config.Logger.Warn("lost the connection", "server", s.addr, "error", text.Escape(err.Error()))
		runHook(p, p.config.Hooks.Retire, RetireEvent{Server: s.addr, Err: err})
	}
}

// sleep reports whether the session is still usable after d.
func (s *session) sleep(d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-s.conn.Draining():
	case <-s.conn.Done():
	}
	return false
}

// statusRequest is answered from the memory of the server that receives it, with no token and no leader.
type statusRequest struct {
	AllowStale bool
	Region     string `codec:",omitempty"`
	Datacenter string `codec:",omitempty"`
}

// ask makes one attempt at a question of the client's own, unseen by the hooks.
func ask[Reply any](ctx context.Context, s *session, method, region string) (answer Reply, err error) {
	until := time.Now().Add(s.pool.config.KeepAlive)
	var x transport.Exchange
	defer x.End()
	if err := x.Begin(ctx, s.conn, transport.Read, until); err != nil {
		return answer, err
	}
	request := x.Request(method)
	defer request.Free()
	if request.Bytes, err = codec.Append(request.Bytes, &statusRequest{true, region, region}); err != nil {
		return answer, err
	}
	if err := x.Send(ctx, request.Bytes, until); err != nil {
		return answer, err
	}
	reply, err := x.Receive(ctx, until, until)
	if err != nil {
		return answer, err
	}
	if reply.Failure != "" {
		return answer, &rpc.ServerError{Message: reply.Failure, Class: s.pool.spec.Classify(reply.Failure).Class}
	}
	err = codec.Decode(reply.Body, &answer)
	return answer, err
}
