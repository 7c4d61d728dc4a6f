package server

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"time"
)

type (
	peerKey      struct{}
	metadataKey  struct{}
	requestIDKey struct{}
)

// Peer is the client of a call.
type Peer struct {
	Addr net.Addr
	// TLS is nil on plain TCP. Under mutual TLS, its VerifiedChains say who the client is. Do not change it.
	TLS *tls.ConnectionState
}

// PeerOf returns the client of a handler's or an interceptor's context, or the zero Peer for any other.
func PeerOf(ctx context.Context) Peer {
	if p, ok := ctx.Value(peerKey{}).(*peer); ok {
		return p.Peer
	}
	return Peer{}
}

// MetadataOf returns a copy of the metadata that the caller set with client.WithOptions, or nil.
func MetadataOf(ctx context.Context) map[string]string {
	metadata, _ := ctx.Value(metadataKey{}).(map[string]string)
	return maps.Clone(metadata)
}

// RequestID is the same for every attempt of one rpc.Idempotent write, and empty for any other call.
// Record it in the same transaction as the write, and the write is applied exactly once.
// An attempt cannot begin after its context's deadline, so the record is not needed for much longer than that,
// unless callers choose their own IDs. The idempotent writes that a handler makes with its context are applied once too,
// if each is the same in every run of the handler.
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// UntilShutdown returns a child of a handler's context that also ends when the server begins to shut down,
// or stops serving. Use it for a wait on your own store. The client sends a read that then fails to another server.
func UntilShutdown(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	p, ok := ctx.Value(peerKey{}).(*peer)
	if !ok {
		return ctx, cancel
	}
	stop := context.AfterFunc(p.serving, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// blockLimits returns the longest wait of a poll, and a channel that is closed when polls must be released.
func blockLimits(ctx context.Context) (maxWait time.Duration, stopping <-chan struct{}) {
	if p, ok := ctx.Value(peerKey{}).(*peer); ok {
		return p.server.config.MaxWait, p.serving.Done()
	}
	return defaultMaxWait, nil
}
