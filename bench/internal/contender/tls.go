package contender

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"
)

const serverName = "bench.example"

// Certificate is a self-signed certificate and its key, in PEM. Both ends show it and trust it. Nil means plain TCP.
type Certificate []byte

// NewCertificate makes one that lasts for a day.
func NewCertificate() (Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// A real Consul needs the other name, and the address.
		DNSNames: []string{serverName, "server.dc1.consul"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyBytes, err := x509.MarshalECPrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyBytes})...), err
}

// Config is mutual TLS for either end, or nil.
func (c Certificate) Config() (*tls.Config, error) {
	if c == nil {
		return nil, nil
	}
	pair, err := tls.X509KeyPair(c, c)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(c)
	return &tls.Config{
		Certificates: []tls.Certificate{pair}, RootCAs: pool, ServerName: serverName,
		ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}, err
}

func tlsSource(config *tls.Config) func() (*tls.Config, error) {
	if config == nil {
		return nil
	}
	return func() (*tls.Config, error) { return config, nil }
}

func secureListener(l net.Listener, config *tls.Config) net.Listener {
	if config == nil {
		return l
	}
	return tls.NewListener(l, config)
}

// dialSecurely is dialBriefly, under TLS unless config is nil.
func dialSecurely(ctx context.Context, addr string, config *tls.Config) (net.Conn, error) {
	conn, err := dialBriefly(ctx, "tcp", addr)
	if err != nil || config == nil {
		return conn, err
	}
	secure := tls.Client(conn, config)
	return secure, secure.HandshakeContext(ctx)
}
