package contender

import (
	"context"
	"net"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

var (
	getMethod  = rpc.Query[workload.Request, workload.Reply]("Store.Get")
	listMethod = rpc.Query[workload.Request, nomad.AllocationListReply]("Store.List")
)

func servePunctual(l net.Listener, store *workload.Store) error {
	s, err := server.New(server.Config{})
	if err != nil {
		return err
	}
	server.Handle(s, getMethod, store.Get)
	server.Handle(s, listMethod, func(context.Context, *workload.Request) (*nomad.AllocationListReply, error) {
		return store.List, nil
	})
	// Without this the client would stop its leader check, and look cheaper than it is.
	leader := l.Addr().String()
	server.Handle(s, nomad.StatusLeader, func(context.Context, *nomad.StatusRequest) (*string, error) {
		return &leader, nil
	})
	return s.Serve(l)
}

type punctualClient struct{ *client.Client }

func connectPunctual(addrs []string) (Client, error) {
	c, err := client.New(client.Config{Servers: addrs})
	return punctualClient{c}, err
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
