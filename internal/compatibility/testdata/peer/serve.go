package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// serve prints its address, and serves until standard input closes.
func serve(dialect rpc.Dialect, files credentials.TLS) {
	config := server.Config{Dialect: dialect, MaxRequestBytes: maxRequestBytes}
	if files.CAFile != "" {
		config.TLS = must(files.Server())
	}
	s := must(server.New(config))
	defer s.Close()
	handleValue(s)
	handleErrors(s)
	if dialect == rpc.Nomad {
		handleStreams(s)
	}

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go s.Serve(listener)
	fmt.Println(listener.Addr())
	must(io.Copy(io.Discard, os.Stdin))
}

func handleValue(s *server.Server) {
	var (
		mu    sync.Mutex
		value string
		index server.Index
		polls atomic.Int64
	)
	server.Handle(s, get, func(ctx context.Context, req *getRequest) (*getReply, error) {
		polls.Add(1)
		defer polls.Add(-1)
		return server.Block(ctx, req.Options, &index, func() (*getReply, error) {
			mu.Lock()
			defer mu.Unlock()
			return &getReply{query.Meta{Index: index.Load(), KnownLeader: true}, value}, nil
		})
	})
	server.Handle(s, set, func(_ context.Context, req *setRequest) (*uint64, error) {
		mu.Lock()
		defer mu.Unlock()
		value = req.Value
		return new(index.Next()), nil
	})
	server.Handle(s, parked, func(context.Context, *query.NoWait) (*int64, error) { return new(polls.Load()), nil })
	server.Handle(s, identify, func(_ context.Context, req *identityRequest) (*string, error) {
		return new(fmt.Sprintf("token %q, region %q", req.Token, req.Region)), nil
	})
}

func handleErrors(s *server.Server) {
	server.Handle(s, fail, func(_ context.Context, req *failRequest) (*bool, error) {
		err := errors.New(req.Error)
		for _, class := range classes {
			if class.Error() == req.Error {
				err = class
			}
		}
		if req.Refuse {
			err = server.Refuse(err)
		}
		return nil, err
	})
	server.Handle(s, panics, func(context.Context, *query.NoWait) (*bool, error) { panic("on request") })
	server.Handle(s, flakyWrite, failFirst(server.Refuse(rpc.ErrNoLeader), server.Refuse(rpc.ErrRateLimited)))
	server.Handle(s, flakyRead, failFirst(rpc.ErrRateLimited, rpc.ErrUnavailable))
	server.Handle(s, audited, failFirst(errors.New("failed to get connection to the audit log")))
}

// failFirst returns a handler that fails with each error in turn, and then replies with its number of calls.
func failFirst(errs ...error) func(context.Context, *query.NoWait) (*int64, error) {
	var calls atomic.Int64
	return func(context.Context, *query.NoWait) (*int64, error) {
		n := calls.Add(1)
		if n <= int64(len(errs)) {
			return nil, errs[n-1]
		}
		return &n, nil
	}
}

func handleStreams(s *server.Server) {
	server.HandleStream(s, count, func(_ context.Context, req *countRequest, send func(*int) error) error {
		return errors.Join(send(new(req.After+1)), send(new(req.After+2)), send(new(req.After+3)))
	})
	server.HandleStream(s, breaks, func(_ context.Context, req *countRequest, send func(*int) error) error {
		return errors.Join(send(new(req.After+1)), rpc.ErrConflict)
	})
	server.HandleStream(s, forbidden, func(context.Context, *countRequest, func(*int) error) error {
		return server.Refuse(rpc.ErrPermissionDenied)
	})
}
