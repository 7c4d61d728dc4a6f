package contender

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// ListMethod is the name of the method that reads the list.
const ListMethod = "Store.List"

var (
	getMethod  = rpc.Query[workload.Request, workload.Reply]("Store.Get")
	listMethod = rpc.Query[workload.Request, nomad.AllocationListReply](ListMethod)
)

func servePunctual(l net.Listener, store *workload.Store, config *tls.Config) error {
	s, err := newPunctualServer(l, config)
	if err != nil {
		return err
	}
	server.Handle(s, getMethod, store.Get)
	server.Handle(s, listMethod, func(context.Context, *workload.Request) (*nomad.AllocationListReply, error) {
		return store.List, nil
	})
	return s.Serve(l)
}

func newPunctualServer(l net.Listener, config *tls.Config) (*server.Server, error) {
	s, err := server.New(server.Config{TLS: tlsSource(config)})
	if err != nil {
		return nil, err
	}
	// Without this the client would stop its leader check, and look cheaper than it is.
	leader := l.Addr().String()
	server.Handle(s, nomad.StatusLeader, func(context.Context, *nomad.StatusRequest) (*string, error) {
		return &leader, nil
	})
	return s, nil
}

// Retired counts the connections that the Punctual clients of this process have given up.
var Retired atomic.Int64

type punctualClient struct {
	*client.Client
	watchOptions []client.WatchOption
}

func connectPunctual(addrs []string, config *tls.Config) (Client, error) {
	c, err := client.New(client.Config{Servers: addrs, TLS: tlsSource(config), Hooks: client.Hooks{Retire: func(client.RetireEvent) { Retired.Add(1) }}})
	return punctualClient{Client: c}, err
}

func (c punctualClient) Get(ctx context.Context, item *workload.Item, after uint64) error {
	reply, err := client.Call(ctx, c.Client, getMethod, workload.NewRequest(item.Key, after))
	if err != nil {
		return err
	}
	return item.Check(reply, after)
}

func (c punctualClient) List(ctx context.Context, check workload.ListCheck) error {
	reply, err := client.Call(ctx, c.Client, listMethod, workload.NewRequest("", 0))
	if err != nil {
		return err
	}
	return check.CheckReply(reply)
}
