package transport

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// hungUp lists what makes a server close a connection without a byte. They cannot be told apart.
func (d *Dialer) hungUp(err error) error {
	mismatch := "it requires TLS, and this client has none"
	if d.TLS != nil {
		mismatch = "it does not use TLS, and this client does"
	}
	return fmt.Errorf("the server hung up without a word (%v); likely causes: %s; "+
		"it speaks the %s dialect, not %s; this is its gossip or HTTPS port, not its RPC port (%s by default); "+
		"it has too many connections from this address; it is a proxy whose back end is down",
		err.Error(), mismatch, d.Spec.Other().Name, d.Spec.Name, d.Spec.Port)
}

// diagnoseAnswer names the protocol of a server that did not answer in yamux.
func (d *Dialer) diagnoseAnswer(answer []byte) error {
	what := fmt.Sprintf("the server answered in another protocol (%q)", answer)
	if bytes.HasPrefix(answer, []byte("HTTP/")) {
		what = "this is an HTTP port"
	} else if bytes.HasPrefix(answer, []byte{0x15, 0x03}) {
		what = "the server answered with a TLS alert, so this may be an HTTPS port"
	}
	return route.Permanent(fmt.Errorf("%w: %s; use the RPC port (%s by default)", rpc.ErrMalformed, what, d.Spec.Port))
}

// diagnoseTLS names the cause of an error from a handshake, or from the first read after it.
func (d *Dialer) diagnoseTLS(err error) error {
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return d.diagnoseAnswer(record.RecordHeader[:])
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	// crypto/tls has no type for a received alert. A Consul server without TLS sends "internal error".
	isAlert := isNetwork && op.Op == "remote error" && !strings.HasSuffix(err.Error(), "internal error")
	var what string
	switch invalid, _ := errors.AsType[x509.CertificateInvalidError](err); {
	case isAlert && strings.HasSuffix(err.Error(), "certificate required"):
		what = "the server requires a client certificate that its CA signed"
	case isAlert && strings.HasSuffix(err.Error(), "expired certificate"):
		what = "the server refused this client's certificate as expired or not yet valid"
	case isAlert && strings.Contains(err.Error(), "certificate"):
		what = "the server refused this client's certificate; check its CA, its dates and its name"
	case isAlert:
		what = "the server refused the TLS handshake"
	case isNetwork, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.ErrClosedPipe), errors.Is(err, net.ErrClosed):
		return d.hungUp(err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		what = "the server's certificate is not signed by the configured CA"
	case errors.As(err, new(x509.HostnameError)):
		what = "the server's certificate has another name; check the region or datacenter"
	case invalid.Reason == x509.Expired:
		what = "the server's certificate has expired or is not yet valid"
	default:
		what = "the TLS handshake failed"
	}
	return route.Permanent(fmt.Errorf("%s: %w", what, err))
}
