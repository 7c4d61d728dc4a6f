package stress

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// With these variables set, the program is one server of another run of itself.
const (
	serveAddrVariable   = "PUNCTUAL_STRESS_SERVE"
	serveStoreVariable  = "PUNCTUAL_STRESS_STORE"
	serveHealthVariable = "PUNCTUAL_STRESS_HEALTH" // empty unless the run makes servers sick
	serveHTTPVariable   = "PUNCTUAL_STRESS_HTTP"
)

const refreshEvery = 10 * time.Millisecond

type getRequest struct {
	query.Options
	Key uint64
}

type getReply struct {
	query.Meta
	Value uint64
}

type putRequest struct {
	query.NoWait
	Key, Value uint64
}

type putReply struct{ Index uint64 }

type statusRequest struct{ query.NoWait }

// Servers and clients share these declarations.
var (
	storeGet = rpc.Query[getRequest, getReply]("Store.Get")
	storePut = rpc.Write[putRequest, putReply]("Store.Put")

	statusLeader = rpc.Read[statusRequest, string]("Status.Leader")
)

// A service is what a server does, whichever protocol it speaks.
type service struct {
	store  *store
	health *health
}

// leaderName is the answer to who leads. A sick server gives it too, so only its calls give it away.
const leaderName = "the shared file"

func (s service) get(ctx context.Context, req *getRequest) (*getReply, error) {
	return s.health.block(ctx, req, &s.store.index, func() (*getReply, error) {
		e, err := s.store.get(req.Key)
		return &getReply{Meta: query.Meta{Index: e.index, KnownLeader: true}, Value: e.value}, err
	})
}

func (s service) put(ctx context.Context, req *putRequest) (*putReply, error) {
	if err := s.health.admit(ctx); err != nil {
		return nil, err
	}
	index, err := s.store.put(req.Key, req.Value)
	return &putReply{Index: index}, err
}

func (s service) serveRPC(listener net.Listener) error {
	srv, err := server.New(server.Config{Logger: hclog.Default()})
	if err != nil {
		return err
	}
	defer srv.Close()
	if s.health.path != "" {
		server.Handle(srv, statusLeader, func(context.Context, *statusRequest) (*string, error) { return new(leaderName), nil })
	}
	server.Handle(srv, storeGet, s.get)
	server.Handle(srv, storePut, s.put)
	return srv.Serve(listener)
}

// serve answers on addr until the process is killed, or its parent's end closes its input.
func serve(addr, storePath, healthPath string, http bool) error {
	st, err := openStore(storePath)
	if err != nil {
		return err
	}
	defer st.file.Close()
	h := newHealth(healthPath)
	speak := service.serveRPC
	if http {
		speak = service.serveHTTP
	}

	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	ended := make(chan error, 2) // the first to end takes the process with it
	go func() { ended <- speak(service{st, h}, listener) }()
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	for tick := time.Tick(refreshEvery); ; {
		select {
		case err := <-ended:
			return err
		case <-tick:
			if err := errors.Join(st.refresh(), h.refresh()); err != nil {
				return err
			}
		}
	}
}
