package transport

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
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
	if why := socket.ExplainTLS(err); why != nil {
		return why
	}
	return d.hungUp(err)
}
