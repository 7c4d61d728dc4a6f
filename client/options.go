package client

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/requestid"
)

// CallOptions are settings for single calls. They travel in the context, so they
// also reach the calls of packages nomad and consul, and of your own wrappers.
type CallOptions struct {
	// Timeout replaces [Config].Timeout, if it is not 0. It may be longer, which a context's deadline cannot.
	Timeout time.Duration
	// Metadata reaches a handler on package server, through server.MetadataOf. It is not sent to
	// Nomad, to Consul, or over HTTP. A call fails with
	// rpc.ErrTooLarge if its keys and values, with 16 bytes for each entry, exceed 8 KiB.
	Metadata map[string]string
	// RequestID replaces the random ID of an rpc.Idempotent write, which a handler gets from server.RequestID. Use it to
	// send the write again in a later call, or from another process. It has at most 64 bytes, and names one write: a
	// different one that is made with the same context fails. Other kinds of call ignore it.
	RequestID string
}

// WithOptions returns a context whose calls, watches and subscriptions use the options.
// They are added to any that ctx has, and win where both set the same thing.
func WithOptions(ctx context.Context, options CallOptions) context.Context {
	merged := engine.OptionsOf(ctx)
	merged.Timeout = cmp.Or(options.Timeout, merged.Timeout)
	if len(options.Metadata) > 0 {
		metadata := make(map[string]string, len(merged.Metadata)+len(options.Metadata))
		maps.Copy(metadata, merged.Metadata)
		maps.Copy(metadata, options.Metadata)
		merged.Metadata = metadata
	}
	if options.RequestID != "" {
		ctx = requestid.Chosen(ctx, options.RequestID)
	}
	return engine.WithOptions(ctx, merged)
}
