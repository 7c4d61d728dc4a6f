package simulation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

// transport is what a schedule's calls are made over.
type transport string

const (
	overRPC  transport = "rpc"  // package client
	overHTTP transport = "http" // package httpapi
)

// caller is the client under test.
type caller interface {
	get(context.Context, rpc.QueryMethod[getRequest, getReply], getRequest) (*getReply, error)
	put(context.Context, rpc.Method[putRequest, putReply]) (index uint64, err error)
	Close() error
}

// One schedule in aclsEvery has ACLs over HTTP, with holders and with calls that have no token.
// One in limitEvery has a limit on connections.
const aclsEvery, limitEvery = 10, 20

// adapt takes out of a schedule what the transport does not have. Over HTTP that is watches, and a list of servers that changes.
func (over transport) adapt(s schedule, seed uint64) schedule {
	if s.over = over; over == overRPC {
		return s
	}
	s.first = int(seed % uint64(s.servers)) // or the server in use would nearly always be the leader
	s.faults = slices.DeleteFunc(s.faults, func(f fault) bool { return f.kind == unlist })
	s.acls = s.acls || seed%aclsEvery == 1
	if seed%limitEvery == 5 {
		s = newDice(seed).withLimit(s)
	}
	for i := range s.calls {
		if c := &s.calls[i]; s.acls {
			c.hasToken = i%3 > 0
			c.holder = c.holder || i%3 == 1 && c.kind != write
			c.stale = c.stale && !c.holder
		}
		switch c := &s.calls[i]; {
		case c.kind != watch:
		case c.padding > 0: // it is there for its first reply
			c.kind = read
		default:
			c.kind, c.wait, c.offset = poll, cmp.Or(c.wait, 30*time.Second), max(c.offset, 0)
		}
	}
	return s
}

type rpcCaller struct{ *client.Client }

func (c rpcCaller) get(ctx context.Context, m rpc.QueryMethod[getRequest, getReply], req getRequest) (*getReply, error) {
	return client.Call(ctx, c.Client, m, req)
}

func (c rpcCaller) put(ctx context.Context, m rpc.Method[putRequest, putReply]) (uint64, error) {
	reply, err := client.Call(ctx, c.Client, m, putRequest{})
	if err != nil {
		return 0, err
	}
	return reply.Index, nil
}
