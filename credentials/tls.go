package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// TLS names the PEM files of one side of a connection. They are read again for
// each new connection, so renewing them needs no restart. While they cannot be
// used, as when a new certificate is written before its key, the last good ones are used.
type TLS struct {
	// CAFile holds the authorities that the other side's certificate must come
	// from. It may be a directory of such files. A client also reads the folders in
	// it, as the official clients do. The system's authorities are never trusted.
	CAFile string
	// CertFile holds this side's certificate, followed by any intermediate ones.
	CertFile string
	// KeyFile holds its private key. Leave it empty if that is in CertFile.
	KeyFile string
	// ServerName is the name that a client requires in the server's certificate.
	// If it is empty, package client requires the host that it dialled, and the
	// nomad and consul packages the name that their product's agents require.
	ServerName string
}

// Client checks the files and returns a function for client.Config.TLS. Without
// CertFile and KeyFile, the client shows no certificate.
func (t TLS) Client() (func() (*tls.Config, error), error) {
	return t.source(true, func(cas *x509.CertPool, pair *tls.Certificate) *tls.Config {
		cfg := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: cas, ServerName: t.ServerName}
		if pair != nil {
			cfg.Certificates = []tls.Certificate{*pair}
			// By itself crypto/tls withholds a certificate from a CA that the server
			// does not list, and the server then complains that there was none.
			cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
		}
		return cfg
	})
}

// Server checks the files and returns a function for server.Config.TLS. Every
// client must show a certificate from CAFile's authorities that, if clientNames
// are given, is valid for one of them.
func (t TLS) Server(clientNames ...string) (func() (*tls.Config, error), error) {
	if t.CertFile == "" {
		return nil, errors.New("a TLS server needs a certificate file")
	}
	clientNames = slices.Clone(clientNames)
	return t.source(false, func(cas *x509.CertPool, pair *tls.Certificate) *tls.Config {
		return &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{*pair},
			ClientCAs:    cas,
			ClientAuth:   tls.RequireAndVerifyClientCert,
			// Each connection has its own Config, so a session ticket could never be used.
			SessionTicketsDisabled: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				return requireName(state.PeerCertificates[0], clientNames)
			},
		}
	})
}

func requireName(cert *x509.Certificate, names []string) error {
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return cert.VerifyHostname(name) == nil }) {
		return nil
	}
	return fmt.Errorf("the client's certificate is valid for %q, not for %s", cert.DNSNames, strings.Join(names, " or "))
}

func (t TLS) source(withFolders bool, build func(*x509.CertPool, *tls.Certificate) *tls.Config) (func() (*tls.Config, error), error) {
	switch {
	case t.CAFile == "":
		return nil, errors.New("TLS is set up without a CA file")
	case t.CertFile == "" && t.KeyFile != "":
		return nil, errors.New("TLS is set up with a key file but no certificate file")
	}
	files := &tlsFiles{paths: t, withFolders: withFolders}
	if _, _, err := files.load(); err != nil {
		return nil, err
	}
	return func() (*tls.Config, error) {
		cas, pair, err := files.load()
		if err != nil {
			return nil, err
		}
		return build(cas, pair), nil
	}, nil
}

// tlsFiles remembers the last good contents of the files.
type tlsFiles struct {
	paths       TLS
	withFolders bool // of a directory of CAs

	mu   sync.Mutex
	cas  *x509.CertPool
	pair *tls.Certificate
}

func (f *tlsFiles) load() (*x509.CertPool, *tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()

	if cas, err := readAuthorities(f.paths.CAFile, f.withFolders); err == nil {
		f.cas = cas
	} else if f.cas == nil {
		return nil, nil, err
	}
	if f.paths.CertFile == "" {
		return f.cas, nil, nil
	}

	pair, err := readPair(f.paths.CertFile, f.paths.KeyFile)
	if err == nil {
		err = inDate(f.paths.CertFile, pair.Leaf)
	}
	switch {
	case err == nil:
		f.pair = pair
	case f.pair == nil || inDate(f.paths.CertFile, f.pair.Leaf) != nil:
		return nil, nil, err
	}
	return f.cas, f.pair, nil
}

// clockSkew is how far the issuer's clock may be ahead of ours.
const clockSkew = time.Minute

// inDate checks the certificate's dates, since the other side would report only "bad certificate".
func inDate(path string, cert *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(cert.NotAfter):
		return fmt.Errorf("the certificate in %s expired at %s", path, cert.NotAfter.Format(time.RFC3339))
	case now.Add(clockSkew).Before(cert.NotBefore):
		return fmt.Errorf("the certificate in %s is not valid until %s", path, cert.NotBefore.Format(time.RFC3339))
	}
	return nil
}
