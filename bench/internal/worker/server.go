package worker

import (
	"context"
	"log"
	"net"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/workload"
)

// ServerConfig says what a server serves.
type ServerConfig struct {
	Contender   string
	Certificate contender.Certificate
	Rows        int    // of the list
	Metered     bool   // count the traffic, which must be yamux
	Program     string // of the worker; empty for this one
	Profile     string // what the paths of its profiles start with; empty for none
}

// Server is a worker that runs a contender's server on loopback.
type Server struct {
	*Process
	Addr string
}

// StartServer returns once the server listens. The caller kills it.
func StartServer(ctx context.Context, config ServerConfig) (*Server, error) {
	p, addr, err := start[string](ctx, config.Program, config.Profile, "Server.Start", config)
	if err != nil {
		return nil, err
	}
	return &Server{p, addr}, nil
}

// Parked describes the polls that wait in a server's handler.
type Parked struct {
	Polls int
	Last  time.Time // when the last came
}

// Parked asks the server for its own count.
func (s *Server) Parked(ctx context.Context) (Parked, error) {
	return call[Parked](ctx, s.Process, "Server.Parked", None{})
}

// Write wakes every poll, and says when it did.
func (s *Server) Write(ctx context.Context) (time.Time, error) {
	return call[time.Time](ctx, s.Process, "Server.Write", None{})
}

// Edit is [workload.Store.Edit].
func (s *Server) Edit(ctx context.Context, everyRow bool) (uint64, error) {
	return call[uint64](ctx, s.Process, "Server.Edit", everyRow)
}

// Sum is that of the server's list.
func (s *Server) Sum(ctx context.Context) (workload.Sum, error) {
	return call[workload.Sum](ctx, s.Process, "Server.Sum", None{})
}

// Traffic is all that a metered server has carried.
func (s *Server) Traffic(ctx context.Context) (Traffic, error) {
	return call[Traffic](ctx, s.Process, "Server.Traffic", None{})
}

type serverRole struct {
	store *workload.Store
	meter meter
}

func (s *serverRole) Start(config ServerConfig, addr *string) error {
	c, err := contender.Named(config.Contender)
	if err != nil {
		return err
	}
	secure, err := config.Certificate.Config()
	if err != nil {
		return err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if config.Metered {
		l = meteredListener{l, &s.meter}
	}
	s.store, *addr = workload.NewStore(config.Rows), l.Addr().String()
	go func() { log.Fatal(c.Serve(l, s.store, secure)) }()
	return nil
}

func (s *serverRole) Parked(_ None, parked *Parked) error {
	parked.Polls, parked.Last = s.store.Parked()
	return nil
}

func (s *serverRole) Write(_ None, at *time.Time) error {
	*at = time.Now()
	s.store.Write()
	return nil
}

func (s *serverRole) Traffic(_ None, traffic *Traffic) error {
	*traffic = s.meter.read()
	return nil
}

func (s *serverRole) Edit(everyRow bool, index *uint64) error {
	*index = s.store.Edit(everyRow)
	return nil
}

func (s *serverRole) Sum(_ None, sum *workload.Sum) error {
	*sum = workload.SumOfList(s.store.List) // only Edit writes to it
	return nil
}
