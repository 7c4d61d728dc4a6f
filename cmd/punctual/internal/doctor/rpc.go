package doctor

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

var namespaceList = rpc.Query[nomad.ListRequest, namespaceReply]("Namespace.ListNamespaces")

type namespaceReply struct {
	query.Meta
	Namespaces []struct{ Name string }
}

// rpcServer asks about the server itself on a bare connection, which retries nothing, and reads as a user's client does.
type rpcServer struct {
	product *product
	conn    *transport.Conn
	client  *client.Client
}

func (c *checkup) dialRPC(ctx context.Context, p *product, secure func() (*tls.Config, error)) (*transport.Conn, error) {
	timeout := 2 * c.config.Timeout // so that ctx ends first
	dialer := transport.Dialer{
		Spec: p.spec, Net: c.dial, TLS: secure,
		Timeout: timeout, KeepAlive: timeout, IdleTimeout: defaults.IdleTimeout, MaxReplyBytes: maxReplyBytes,
	}
	return dialer.Dial(ctx, c.row.Address, c.target.Host, timeout)
}

func hangUp(conn *transport.Conn) {
	conn.Close(rpc.ErrClosed)
	conn.Wait()
}

func (c *checkup) pingRPC(ctx context.Context, p *product, secure func() (*tls.Config, error)) error {
	conn, err := c.dialRPC(ctx, p, secure)
	if err == nil {
		hangUp(conn)
	}
	return err
}

func (c *checkup) openRPC(ctx context.Context, found *probe) (server, error) {
	ctx, cancel := c.step(ctx)
	defer cancel()
	p := found.product
	conn, err := c.dialRPC(ctx, p, p.rpc.tls)
	if err != nil {
		return nil, err
	}
	region := p.rpc.region
	if region == "" {
		// The client would learn it from a refusal, and then give that as the cause of a read that hangs.
		region, _ = conn.Region(ctx) // if this fails, the client tries again
	}
	reader, err := client.New(client.Config{
		Servers: []string{c.target.String()}, Dialect: p.Dialect, Dial: c.dial, TLS: p.rpc.tls, Hooks: c.hooks(),
		Timeout: c.config.Timeout, DialTimeout: c.config.Timeout, MaxReplyBytes: maxReplyBytes,
		Identity: func(context.Context) (query.Identity, error) {
			return query.Identity{Region: region, Token: p.token}, nil
		},
	})
	if err != nil {
		hangUp(conn)
		return nil, err
	}
	return &rpcServer{p, conn, reader}, nil
}

func (s *rpcServer) leader(ctx context.Context) (string, time.Duration, error) {
	start := time.Now()
	leader, err := s.conn.Leader(ctx, "")
	return leader, time.Since(start), err
}

func (s *rpcServer) list(ctx context.Context, options query.Options) (names []string, index uint64, err error) {
	if s.product.Dialect == rpc.Consul {
		reply, err := client.Call(ctx, s.client, consul.ServiceGet, consul.ServiceRequest{Options: options, ServiceName: s.product.item})
		if err != nil {
			return nil, 0, err
		}
		for _, instance := range reply.Instances {
			names = append(names, instance.ServiceName)
		}
		return names, reply.Index, nil
	}
	reply, err := client.Call(ctx, s.client, namespaceList, nomad.ListRequest{Options: options})
	if err != nil {
		return nil, 0, err
	}
	for _, namespace := range reply.Namespaces {
		names = append(names, namespace.Name)
	}
	return names, reply.Index, nil
}

func (s *rpcServer) regions(ctx context.Context) []string {
	if own := s.region(ctx, nil); own != "" {
		return []string{own}
	}
	return nil
}

func (s *rpcServer) region(ctx context.Context, _ []string) string {
	own, _ := s.conn.Region(ctx) // it is empty after an error
	return own
}

func (s *rpcServer) peers(ctx context.Context) (peers []string, err error) {
	addrs, err := s.conn.Peers(ctx)
	for _, addr := range addrs {
		peers = append(peers, addr.String())
	}
	return peers, err
}

func (s *rpcServer) close() {
	s.client.Close()
	hangUp(s.conn)
}
