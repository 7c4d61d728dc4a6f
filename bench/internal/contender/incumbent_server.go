package contender

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/rpc"

	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
)

// serveIncumbent runs net/rpc with one goroutine for each stream, which serves its calls in turn.
func serveIncumbent(l net.Listener, store *workload.Store, config *tls.Config) error {
	s := rpc.NewServer()
	if err := errors.Join(s.RegisterName("Store", storeService{store}), s.RegisterName("Status", statusService(l.Addr().String()))); err != nil {
		return err
	}
	serveStream := func(stream net.Conn) {
		if !startsWith(stream, callByte) {
			return
		}
		for codec := newCodec(stream); s.ServeRequest(codec) == nil; {
			continue
		}
	}
	return acceptEach(l, func(conn net.Conn) {
		if config != nil && startsWith(conn, tlsByte) {
			conn = tls.Server(conn, config)
		}
		if !startsWith(conn, multiplexByte) {
			return
		}
		if session, err := yamux.Server(conn, yamux.DefaultConfig()); err == nil {
			_ = acceptEach(session, serveStream) // until the client goes
		}
	})
}

func startsWith(r io.Reader, want byte) bool {
	var first [1]byte
	_, err := io.ReadFull(r, first[:])
	return err == nil && first[0] == want
}

type storeService struct{ store *workload.Store }

func (s storeService) Get(req *workload.Request, reply *workload.Reply) error {
	found, err := s.store.Get(context.Background(), req)
	if err == nil {
		*reply = *found
	}
	return err
}

func (s storeService) List(_ *workload.Request, reply *nomad.AllocationListReply) error {
	*reply = *s.store.List
	return nil
}

// statusService is the leader's address.
type statusService string

func (s statusService) Leader(_ *nomad.StatusRequest, leader *string) error {
	*leader = string(s)
	return nil
}
