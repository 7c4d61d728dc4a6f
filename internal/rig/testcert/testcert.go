package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Unless a test says otherwise, certificates are valid on the real clock and
// on testing/synctest's, which starts in 2000.
var (
	longAgo = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	farOff  = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
)

// CA is a certificate authority.
type CA struct {
	// PEM is the authority's own certificate.
	PEM []byte

	t     testing.TB
	cert  *x509.Certificate
	key   *ecdsa.PrivateKey
	chain []byte // what a leaf needs behind it to reach the root
}

// Leaf is a certificate that serves both clients and servers.
type Leaf struct {
	// CertPEM is the certificate, followed by any intermediate ones.
	CertPEM, KeyPEM []byte
	// TLS is the same pair, parsed.
	TLS tls.Certificate

	ca *CA
}

// NewCA returns a new root authority with a name of its own.
func NewCA(t testing.TB) *CA {
	t.Helper()
	return (&CA{t: t}).authority()
}

// Intermediate returns an authority that ca vouches for.
func (ca *CA) Intermediate() *CA {
	ca.t.Helper()
	sub := ca.authority()
	sub.chain = append(append(sub.chain, sub.PEM...), ca.chain...)
	return sub
}

func (ca *CA) authority() *CA {
	ca.t.Helper()
	cert, key := ca.sign(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "Test CA " + rand.Text()},
		NotBefore: longAgo, NotAfter: farOff,
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign,
	})
	return &CA{PEM: encode("CERTIFICATE", cert.Raw), t: ca.t, cert: cert, key: key}
}

// Pool returns a pool that trusts ca alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.cert)
	return pool
}

// File writes the authority's certificate to a new file and returns its path.
func (ca *CA) File() string {
	ca.t.Helper()
	return ca.write("ca.pem", ca.PEM)
}

// Issue returns a certificate for names, which are DNS names or IP addresses.
// The first is also its common name.
func (ca *CA) Issue(names ...string) *Leaf {
	ca.t.Helper()
	return ca.IssueValid(longAgo, farOff, names...)
}

// IssueValid is Issue for a certificate that is valid only between two times.
func (ca *CA) IssueValid(notBefore, notAfter time.Time, names ...string) *Leaf {
	ca.t.Helper()
	template := &x509.Certificate{
		NotBefore: notBefore, NotAfter: notAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if len(names) > 0 {
		template.Subject.CommonName = names[0]
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	cert, key := ca.sign(template)
	der, err := x509.MarshalECPrivateKey(key)
	ca.check(err)
	leaf := &Leaf{CertPEM: append(encode("CERTIFICATE", cert.Raw), ca.chain...), KeyPEM: encode("EC PRIVATE KEY", der), ca: ca}
	leaf.TLS, err = tls.X509KeyPair(leaf.CertPEM, leaf.KeyPEM)
	ca.check(err)
	return leaf
}

// Files writes the certificate and its key to new files and returns their paths.
func (l *Leaf) Files() (certFile, keyFile string) {
	l.ca.t.Helper()
	return l.ca.write("cert.pem", l.CertPEM), l.ca.write("key.pem", l.KeyPEM)
}

// Replace overwrites existing files with the issuer, the certificate and its key, as a renewal does.
func (l *Leaf) Replace(caFile, certFile, keyFile string) {
	l.ca.t.Helper()
	for path, data := range map[string][]byte{caFile: l.ca.PEM, certFile: l.CertPEM, keyFile: l.KeyPEM} {
		l.ca.check(os.WriteFile(path, data, 0o600))
	}
}

// sign makes a key and its certificate, which is self-signed if ca has no key.
func (ca *CA) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	ca.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ca.check(err)
	parent, signer := ca.cert, ca.key
	if signer == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	ca.check(err)
	cert, err := x509.ParseCertificate(der)
	ca.check(err)
	return cert, key
}

func (ca *CA) write(name string, data []byte) string {
	ca.t.Helper()
	path := filepath.Join(ca.t.TempDir(), name)
	ca.check(os.WriteFile(path, data, 0o600))
	return path
}

func (ca *CA) check(err error) {
	ca.t.Helper()
	if err != nil {
		ca.t.Fatalf("testcert: %v", err)
	}
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
