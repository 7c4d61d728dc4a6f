package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
)

// Dialer makes a client's connections.
type Dialer struct {
	Spec *dialect.Spec
	Net  func(ctx context.Context, network, addr string) (net.Conn, error)
	// TLS is nil for plain TCP.
	TLS func() (*tls.Config, error)

	Timeout, KeepAlive, IdleTimeout time.Duration
	// KeepSilent is how long a silent connection that carries only reads is kept.
	KeepSilent    time.Duration
	MaxReplyBytes int
}

// Dial returns a connection on which the server has answered a ping: TCP alone
// also connects to a server that is frozen or half started. Under TLS, the
// server's certificate must name host, unless the configuration names another.
// The timeout is Timeout, or more if the last dial ran out.
func (d *Dialer) Dial(ctx context.Context, addr, host string, timeout time.Duration) (*Conn, error) {
	tlsConfig, err := d.tlsConfig(host)
	if err != nil {
		return nil, err
	}
	timedOut := fmt.Errorf("no answer within %v", d.Timeout)
	if timeout > d.Timeout {
		timedOut = fmt.Errorf("%w, nor in a longer try of %v", timedOut, timeout)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timedOut)
	defer cancel()

	raw, err := d.connect(ctx, addr)
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx) // net's would pass for the caller's own deadline
		}
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { closeSocket(raw, false) })
	connected := time.Now()
	wire, err := d.greet(raw, tlsConfig)
	if !stop() && !route.IsPermanent(err) {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		closeSocket(raw, false)
		return nil, err
	}

	c := newConn(d.Spec, raw, wire, d.KeepAlive, d.IdleTimeout)
	c.live.flow.roundTrip = time.Since(connected)
	c.caller = newCaller(c, d)
	c.out.send(frame{kind: kindGoAway}, nil) // we accept no streams
	return c, c.start(wire, yamux.Client)
}

func (d *Dialer) tlsConfig(host string) (*tls.Config, error) {
	if d.TLS == nil {
		return nil, nil
	}
	config, err := loadTLS(d.TLS)
	if err != nil {
		return nil, route.Permanent(fmt.Errorf("client.Config.TLS: %w", err))
	}
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName = host
	}
	return config, nil
}

// firstPing ends in a newline, which makes an HTTP server answer, so that it can be recognised.
var firstPing = frame{kind: kindPing, flags: flagSYN, length: '\n'}

// greet sends the opening bytes and the first ping, and waits for its echo.
func (d *Dialer) greet(raw net.Conn, tlsConfig *tls.Config) (net.Conn, error) {
	wire := raw
	if tlsConfig != nil {
		if _, err := raw.Write([]byte{d.Spec.TLSByte}); err != nil {
			return nil, d.hungUp(err)
		}
		secure := tls.Client(raw, tlsConfig)
		if err := secure.Handshake(); err != nil {
			return nil, d.diagnoseTLS(err)
		}
		wire = secure
	}
	// If this fails, the read below tells why: under TLS 1.3, only it shows a refused certificate.
	_, _ = wire.Write(firstPing.append([]byte{d.Spec.ModeByte}))

	var answer [frameSize]byte
	for {
		n, err := io.ReadFull(wire, answer[:])
		f := parseFrame(answer[:])
		switch {
		case n > 0 && !f.valid():
			return nil, d.diagnoseAnswer(answer[:n])
		case err != nil && tlsConfig != nil:
			return nil, d.diagnoseTLS(err)
		case err != nil:
			return nil, d.hungUp(err)
		case f == frame{kind: kindPing, flags: flagACK, length: firstPing.length}:
			return wire, nil
		case f.kind == kindGoAway:
			return nil, errors.New(route.ErrGoingAway.Reason)
		case f.kind != kindPing:
			return nil, d.diagnoseAnswer(answer[:])
		}
	}
}
