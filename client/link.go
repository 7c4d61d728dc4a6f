package client

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// link is the [route.Link] of a yamux connection.
type link struct {
	*transport.Conn
	client *Client
}

func (c *Client) dial(ctx context.Context, addr, host string) (route.Link, error) {
	config := &c.config
	dialer := transport.Dialer{
		Spec: c.spec, Net: config.Dial, TLS: config.TLS, MaxReplyBytes: config.MaxReplyBytes,
		Timeout: config.DialTimeout, KeepAlive: config.KeepAlive, IdleTimeout: config.IdleTimeout,
	}
	conn, err := dialer.Dial(ctx, addr, host)
	if err != nil {
		return nil, err
	}
	return link{conn, c}, nil
}

func (l link) Leader(ctx context.Context) (string, error) {
	leader, err := ask[string](ctx, l, "Status.Leader", "")
	if errors.Is(err, rpc.ErrUnknownMethod) || errors.Is(err, rpc.ErrMalformed) && !errors.Is(err, route.ErrLost) {
		return "", route.ErrNoLeaderCheck
	}
	return leader, err
}

func (l link) Peers(ctx context.Context) ([]route.Address, error) {
	peers, err := ask[[]string](ctx, l, "Status.Peers", "")
	if err != nil {
		return nil, err
	}
	var addrs []route.Address
	for _, peer := range peers[:min(len(peers), route.MaxServers)] {
		if addr, err := parseAddress(peer, l.client.spec); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

// statusRequest is answered from the memory of the server that receives it, with no token and no leader.
type statusRequest struct {
	AllowStale bool
	Region     string `codec:",omitempty"`
	Datacenter string `codec:",omitempty"`
}

// ask makes one attempt at a question of the client's own, unseen by the hooks.
func ask[Reply any](ctx context.Context, l link, method, region string) (answer Reply, err error) {
	until := time.Now().Add(l.client.config.KeepAlive)
	var x transport.Exchange
	defer x.End()
	if err := x.Begin(ctx, l.Conn, transport.Read, until); err != nil {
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
		return answer, &rpc.ServerError{Message: reply.Failure, Class: l.client.spec.Classify(reply.Failure).Class}
	}
	err = codec.Decode(reply.Body, &answer)
	return answer, err
}
