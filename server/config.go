package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/rpc"
)

// Config configures a [Server]. The zero value of each field means its default.
type Config struct {
	// Dialect is [rpc.Nomad] by default.
	Dialect rpc.Dialect
	// TLS, if set, is required of every client. It is called for each connection, so certificates can rotate.
	TLS func() (*tls.Config, error)
	// Logger records panics and clients that break the protocol. By default nothing is logged.
	Logger rpc.Logger
	// MaxWait caps the wait of a blocking query, before jitter. The default is 5 minutes.
	MaxWait time.Duration
	// MaxRequestBytes refuses larger requests with [rpc.ErrTooLarge]. The default is 16 MiB.
	MaxRequestBytes int
	// MaxDecodedBytes refuses a request that would take more memory once decoded, with
	// [rpc.ErrTooLarge]. The default is 32 times the request's length, plus 64 MiB.
	MaxDecodedBytes int
	// MaxConns limits open connections. Further ones are closed at once. The default is 10,000.
	MaxConns int
	// MaxCalls bounds the calls in flight, parked polls included. Further ones are
	// refused with [rpc.ErrRateLimited], which clients retry. The default is 100,000.
	// Each connection may also have 16 calls of Status.Leader, Status.Peers, Status.Ping
	// and the list of regions, so that a full server still answers its clients' checks.
	MaxCalls int
	// Interceptors run around every call and stream, the first outermost.
	Interceptors []Interceptor
}

func (c *Config) complete() error {
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	c.Interceptors = slices.Clone(c.Interceptors)
	if at := slices.IndexFunc(c.Interceptors, func(i Interceptor) bool { return i == nil }); at >= 0 {
		return fmt.Errorf("server.Config.Interceptors[%d] is nil", at)
	}
	return errors.Join(
		defaults.Fill("server.Config.MaxWait", &c.MaxWait, defaultMaxWait),
		defaults.Fill("server.Config.MaxRequestBytes", &c.MaxRequestBytes, 16<<20),
		defaults.Fill("server.Config.MaxDecodedBytes", &c.MaxDecodedBytes, 0),
		defaults.Fill("server.Config.MaxConns", &c.MaxConns, 10_000),
		defaults.Fill("server.Config.MaxCalls", &c.MaxCalls, 100_000),
	)
}
