package server

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/punctual/punctual/internal/testhook"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// peer is one client's connection.
type peer struct {
	*transport.Conn
	Peer
	server  *Server
	serving context.Context   // ends when the client must go
	hook    testhook.Listener // nil except in a test cluster

	replies     budget
	calls       atomic.Int64
	statusCalls atomic.Int64 // those that do not count against MaxCalls
}

func (s *Server) serveConn(raw net.Conn, hook testhook.Listener) {
	client, serving := raw.RemoteAddr(), s.servingContext()
	if serving.Err() != nil {
		s.acceptor.TurnAway(s.stopping, raw)
		return
	}
	conn, err := s.acceptor.Accept(s.stopping, raw)
	if err != nil {
		if !errors.Is(err, io.EOF) && s.stopping.Err() == nil { // an EOF is a port check
			s.config.Logger.Warn("connection refused", "client", client, "error", text.Escape(err.Error()))
		}
		return
	}
	p := &peer{Conn: conn, Peer: Peer{Addr: client, TLS: conn.TLS()}, server: s, serving: serving, hook: hook, replies: budget{limit: connBudget}}
	s.workers.Go(func() { s.endWithServer(p) })
	for {
		stream, err := conn.AcceptStream()
		if err != nil {
			if errors.Is(err, rpc.ErrMalformed) || errors.Is(err, rpc.ErrTooLarge) {
				s.config.Logger.Warn("connection ended", "client", client, "error", err)
			}
			conn.Wait()
			return
		}
		s.workers.Go(func() { s.serveStream(p, stream) })
	}
}

// stamp is what a reply says of the server's clock.
func (p *peer) stamp() uint64 {
	if p.hook != nil && p.hook.KeepsLateWrites() {
		return 0
	}
	return p.Stamp()
}
