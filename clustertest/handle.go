package clustertest

import (
	"context"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type nodeKey struct{}

// ServerOf returns the address of the server that called a handler or [Config].NewServer
// with ctx, or "" for any other context.
func ServerOf(ctx context.Context) string {
	if n, ok := ctx.Value(nodeKey{}).(*node); ok {
		return n.addr
	}
	return ""
}

// Handle mounts h on every server, present and future. It runs on the server
// that receives the call, with or without a leader, and nothing is forwarded.
// Like every function that mounts a handler, Handle panics if the method already has one.
func Handle[Req, Reply any](c *Cluster, m rpc.Method[Req, Reply], h func(context.Context, *Req) (*Reply, error)) {
	c.install(func(p *process) { server.Handle(p.server, m, h) })
}

// HandleStream mounts h on every server, present and future. It runs on the
// server that receives the call. [Table.Follow] gives it changes to send.
func HandleStream[Req, Frame any](c *Cluster, m rpc.StreamMethod[Req, Frame], h func(ctx context.Context, req *Req, send func(*Frame) error) error) {
	c.install(func(p *process) { server.HandleStream(p.server, m, h) })
}

// handleAsProduct is for handlers that fail as a real server does: a text that starts with a
// refusal is one. Those of [Handle] may have committed something, so package server's rule holds for them.
func handleAsProduct[Req, Reply any](c *Cluster, m rpc.Method[Req, Reply], h func(context.Context, *process, *Req) (*Reply, error)) {
	c.install(func(p *process) {
		server.Handle(p.server, m, func(ctx context.Context, req *Req) (*Reply, error) {
			reply, err := h(ctx, p, req)
			return reply, dialect.Verbatim(err)
		})
	})
}
