// Package testhook lets package clustertest step into the calls of any server.Server, without a public setting.
package testhook

import (
	"context"

	"github.com/punctual/punctual/rpc"
)

// Listener is what a server looks for in each listener that it serves.
type Listener interface {
	// AroundHandler runs in place of a handler, once its request is decoded.
	AroundHandler(ctx context.Context, call Call, handler func(context.Context) error) error
	// KeepsLateWrites reports whether the server applies a write however late it comes, as Nomad and Consul do.
	KeepsLateWrites() bool
}

// Call is a call that has reached its handler.
type Call struct {
	Method  string
	Kind    rpc.Kind
	Stream  bool
	Request any
}
