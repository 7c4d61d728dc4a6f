package httpapi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

// explain names the cause of a failed TLS handshake.
func explain(ctx context.Context, err error, e endpoint) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.As(err, new(tls.RecordHeaderError)):
		return route.Permanent(fmt.Errorf("%w: the server does not speak TLS; use http:// for it, or its HTTPS port", rpc.ErrMalformed))
	case socket.ExplainTLS(err) != nil:
		return e.trust.annotate(socket.ExplainTLS(err))
	default:
		return err
	}
}

// diagnose names the cause of a first ping that failed.
func (l *link) diagnose(ctx context.Context, err error) error {
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case route.IsPermanent(err):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case l.Unusable() != nil: // it could not connect
		return err
	case socket.IsAlert(err) && socket.ExplainTLS(op) != nil: // under TLS 1.3, a refused certificate shows only now
		return l.endpoint.trust.annotate(socket.ExplainTLS(op))
	case errors.Is(err, httpconn.ErrNotHTTP), strings.Contains(err.Error(), "malformed HTTP"):
		return route.Permanent(fmt.Errorf("%w: %w", rpc.ErrMalformed, httpconn.ErrNotHTTP))
	}
	if spec := l.findRPCPort(ctx); spec != nil {
		return route.Permanent(fmt.Errorf("%w: this is %s's RPC port; give the address of its HTTP API (port %s by default)", rpc.ErrMalformed, spec.Name, spec.HTTPPort))
	}
	return fmt.Errorf("the server hung up without a word (%s); likely causes: it has too many connections from this address; "+
		"it is a proxy whose back end is down; this is not its HTTP port", err.Error())
}

// findRPCPort returns the dialect in which the server answers RPC, if it does. It looks once a minute at most.
func (l *link) findRPCPort(ctx context.Context) *dialect.Spec {
	c := l.cluster
	c.mu.Lock()
	known := time.Now().Before(c.notRPCUntil[l.endpoint])
	c.mu.Unlock()
	if known || l.endpoint.IsSocket() || c.transport.usesProxy(l.endpoint) {
		return nil
	}
	// With no authorities and no certificate, a handshake gives nothing away. That it gets as far as a certificate is enough.
	trustNothing := func() (*tls.Config, error) {
		return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}, nil
	}
	config := c.transport.config
	for _, secure := range []func() (*tls.Config, error){nil, trustNothing} {
		for _, spec := range dialect.Both() {
			dialer := transport.Dialer{Spec: spec, Net: config.Dial, TLS: secure, Timeout: config.DialTimeout, KeepAlive: config.KeepAlive, IdleTimeout: config.IdleTimeout}
			conn, err := dialer.Dial(ctx, l.addr, l.endpoint.Host, config.DialTimeout/8)
			if err == nil {
				conn.Close(rpc.ErrClosed)
				conn.Wait()
			}
			if err == nil || errors.As(err, new(*tls.CertificateVerificationError)) {
				return spec
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil {
		c.notRPCUntil[l.endpoint] = time.Now().Add(time.Minute)
	}
	return nil
}
