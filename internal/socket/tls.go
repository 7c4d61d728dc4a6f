package socket

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/punctual/punctual/internal/route"
)

// LoadTLS refuses a nil configuration, so that neither end can fall back to plain TCP.
func LoadTLS(load func() (*tls.Config, error)) (*tls.Config, error) {
	config, err := load()
	if err == nil && config == nil {
		err = errors.New("it returned no configuration")
	}
	return config, err
}

// ClientTLS returns the configuration for one dial of host. Field names the setting that load is.
func ClientTLS(load func() (*tls.Config, error), field, host string) (*tls.Config, error) {
	config, err := LoadTLS(load)
	if err != nil {
		return nil, route.Permanent(fmt.Errorf("%s: %w", field, err))
	}
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName = host
	}
	return config, nil
}

// IsAlert reports whether err is a TLS alert from the other end, for which crypto/tls has no type.
func IsAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

// ExplainTLS names the cause of an error from a handshake, or from the first read after it, and marks it
// as permanent. It returns nil if the server only hung up.
func ExplainTLS(err error) error {
	_, isNetwork := errors.AsType[*net.OpError](err)
	isAlert := IsAlert(err) && !strings.HasSuffix(err.Error(), "internal error") // which a Consul server without TLS sends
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
		return nil
	case errors.As(err, new(x509.UnknownAuthorityError)):
		what = "the server's certificate is not signed by the configured CA"
	case errors.As(err, new(x509.HostnameError)):
		what = "the server's certificate has another name; check the region or datacenter, or the server name"
	case invalid.Reason == x509.Expired:
		what = "the server's certificate has expired or is not yet valid"
	default:
		what = "the TLS handshake failed"
	}
	return route.Permanent(fmt.Errorf("%s: %w", what, err))
}
