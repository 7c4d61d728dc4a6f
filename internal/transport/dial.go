package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
)

// Dialer makes a client's connections.
type Dialer struct {
	Spec *dialect.Spec
	Net  socket.DialFunc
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
	ctx, cancel := socket.WithTimeout(ctx, d.Timeout, timeout)
	defer cancel()

	raw, err := socket.Connect(ctx, d.Net, "tcp", addr, d.Timeout)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { socket.Close(raw, false) })
	connected := time.Now()
	wire, err := d.greet(raw, tlsConfig)
	if !stop() && !route.IsPermanent(err) {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		socket.Close(raw, false)
		return nil, err
	}

	c := newConn(d.Spec, raw, wire, liveness.Config{KeepAlive: d.KeepAlive, IdleTimeout: d.IdleTimeout, KeepSilent: d.KeepSilent})
	c.NoteRoundTrip(time.Since(connected))
	c.caller = newCaller(c, d.MaxReplyBytes)
	c.out.send(frame{kind: kindGoAway}, nil) // we accept no streams
	return c, c.start(wire, yamux.Client)
}

func (d *Dialer) tlsConfig(host string) (*tls.Config, error) {
	if d.TLS == nil {
		return nil, nil
	}
	return socket.ClientTLS(d.TLS, "client.Config.TLS", host)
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
			return nil, errors.New(route.ErrGoingAway.Reason + ", or is not serving")
		case f.kind != kindPing:
			return nil, d.diagnoseAnswer(answer[:])
		}
	}
}
