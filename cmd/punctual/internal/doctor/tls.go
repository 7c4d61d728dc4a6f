package doctor

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/socket"
	"github.com/punctual/punctual/rpc"
)

// expiresSoon is the number of days left below which a certificate gets a warning.
const expiresSoon = 14

// certificates is what one handshake showed.
type certificates struct {
	config *tls.Config
	server []*x509.Certificate // leaf first
}

// record returns TLS settings that note the server's certificates. Without a source they trust
// nothing, so the handshake shows the certificates and goes no further.
func (c *certificates) record(source func() (*tls.Config, error)) func() (*tls.Config, error) {
	return func() (config *tls.Config, err error) {
		config = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
		if source != nil {
			if config, err = source(); err != nil {
				return nil, err
			}
		}
		c.config = config
		config.VerifyConnection = func(state tls.ConnectionState) error {
			c.server = state.PeerCertificates
			return nil
		}
		return config, nil
	}
}

// noteFailure takes the certificates from a handshake that did not accept them.
func (c *certificates) noteFailure(err error) {
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		c.server = failed.UnverifiedCertificates
	}
}

func (c *certificates) client() (chain []*x509.Certificate) {
	for _, pair := range c.config.Certificates {
		for _, raw := range pair.Certificate {
			if cert, err := x509.ParseCertificate(raw); err == nil {
				chain = append(chain, cert)
			}
		}
	}
	return chain
}

// authority returns the first to expire of the CAs that lead from chain's leaf to a trusted root, or nil if none do.
// It also looks at other times than now, so that it finds the CA of a chain that is out of date.
func (c *certificates) authority(chain []*x509.Certificate) *x509.Certificate {
	options := x509.VerifyOptions{Roots: c.config.RootCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	for _, options.CurrentTime = range []time.Time{time.Now(), chain[0].NotAfter, chain[0].NotBefore} {
		if paths, err := chain[0].Verify(options); err == nil {
			above := paths[0][min(1, len(paths[0])-1):] // a leaf can be its own root
			return slices.MinFunc(above, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		}
	}
	return nil
}

func (c *checkup) describeCertificates(found *probe) {
	daysLeft := func(whose string, cert *x509.Certificate) *int {
		if cert == nil {
			return nil
		}
		days := int(math.Floor(float64(cert.NotAfter.Unix()-time.Now().Unix()) / (24 * 60 * 60))) // a Duration ends at 292 years
		if 0 <= days && days < expiresSoon {
			c.row.warn("the %s certificate expires at %s", whose, cert.NotAfter.Format(time.RFC3339))
		}
		return &days
	}
	c.row.DaysLeft.Server = daysLeft("server's", found.server[0])
	if chain := found.client(); len(chain) > 0 {
		c.row.DaysLeft.Client = daysLeft("client's", chain[0])
	}
	c.row.DaysLeft.CA = daysLeft("CA's", found.authority(found.server))
	if found.config.InsecureSkipVerify {
		c.row.warn("the %s_ variables turn off the check of the server's certificate", found.product.prefix)
	}
}

// checkTLS compares the server's use of TLS with the settings, and explains a handshake that failed.
func (c *checkup) checkTLS(found *probe) *Problem {
	p, isRPC := found.product, found.protocol == protocolRPC
	switch {
	case isRPC && found.secure && p.tlsVar == "":
		return &Problem{stepTLS, "the server requires TLS, and none is set up here",
			fmt.Sprintf("set %[1]s_CACERT, %[1]s_CLIENT_CERT and %[1]s_CLIENT_KEY", p.prefix)}
	case isRPC && !found.secure && p.tlsVar != "":
		return &Problem{stepTLS, fmt.Sprintf("the server does not use TLS, but %s asks for it", p.tlsVar),
			fmt.Sprintf("turn on TLS for the server's RPC port, or unset %s and %s's other TLS variables", p.tlsVar, p.spec.Name)}
	case !isRPC && found.secure && !c.target.isHTTPS():
		return &Problem{stepTLS, "the server requires TLS", "write the address with https://"}
	case !isRPC && !found.secure && c.target.isHTTPS():
		return &Problem{stepTLS, "the server does not use TLS on this port", "give its HTTPS port, or write the address with http://"}
	case (isRPC || found.secure) && found.access().problem != nil:
		return found.access().problem
	case found.err == nil:
		return nil
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](found.err); ok {
		return untrustedServer(found, failed.Err)
	}
	if op, ok := errors.AsType[*net.OpError](found.err); ok && socket.ExplainTLS(op) != nil {
		return refusedClient(found, op)
	}
	return &Problem{stepProtocol, "after the TLS handshake: " + found.err.Error(), "look in the server's log for this connection; " + c.usualPort(nil)}
}

func untrustedServer(found *probe, err error) *Problem {
	p, leaf, ca := found.product, found.server[0], found.authority(found.server)
	for _, cert := range []*x509.Certificate{leaf, ca} {
		if now := time.Now(); cert != nil && (now.Before(cert.NotBefore) || now.After(cert.NotAfter)) {
			whose := map[bool]string{true: "server's", false: "CA's"}[cert == leaf]
			return &Problem{stepTLS, fmt.Sprintf("the %s certificate has expired or is not yet valid: it runs from %s to %s",
				whose, cert.NotBefore.Format(time.RFC3339), cert.NotAfter.Format(time.RFC3339)), "renew it, or correct this machine's clock"}
		}
	}
	wrongName, isWrongName := errors.AsType[x509.HostnameError](err)
	switch {
	case ca == nil:
		return &Problem{stepTLS, fmt.Sprintf("the server's certificate comes from %q, a CA that is not trusted here", leaf.Issuer),
			fmt.Sprintf("point %s_CACERT at that CA's certificate, if it is your cluster's", p.prefix)}
	case isWrongName:
		setting := p.prefix + "_TLS_SERVER_NAME to one of its names"
		if region := regionOfServer(leaf, p); region != "" && found.protocol == protocolRPC && input.Env(p.prefix+"_TLS_SERVER_NAME") == "" {
			setting = fmt.Sprintf("%s to %s, or %s", p.regionVar, region, setting)
		}
		return &Problem{stepTLS, fmt.Sprintf("the server's certificate is not for %s; it names %s", wrongName.Host, namesIn(leaf)),
			"if this is the server that you mean, set " + setting}
	default:
		return &Problem{stepTLS, "the server's certificate cannot be used: " + err.Error(), "give the server a certificate that is valid for a TLS server"}
	}
}

// refusedClient looks for the reason in the certificate, since the server's alert gives none.
func refusedClient(found *probe, alert error) *Problem {
	p, chain := found.product, found.client()
	setFiles := fmt.Sprintf("point %[1]s_CLIENT_CERT and %[1]s_CLIENT_KEY at a certificate ", p.prefix)
	region := regionOfServer(found.server[0], p)
	switch {
	case len(chain) == 0:
		return &Problem{stepTLS, "the server requires a client certificate", setFiles + "from the cluster's CA"}
	case found.authority(chain) == nil:
		return &Problem{stepTLS, fmt.Sprintf("the server refused the client's certificate, which comes from %q", chain[0].Issuer), setFiles + "from the cluster's CA"}
	case p.Dialect == rpc.Nomad && found.protocol == protocolRPC && region != "" &&
		chain[0].VerifyHostname("client."+region+".nomad") != nil && chain[0].VerifyHostname("server."+region+".nomad") != nil:
		return &Problem{stepTLS, "the server refused the client's certificate, which names " + namesIn(chain[0]),
			setFiles + "for client." + region + ".nomad; a cli certificate works only on the HTTP port"}
	default:
		return &Problem{stepTLS, fmt.Sprintf("the server refused the client's certificate (%v)", alert),
			"check that the certificate allows client authentication, that the server trusts its CA, and the server's clock"}
	}
}

func regionOfServer(cert *x509.Certificate, p *product) string {
	for _, name := range cert.DNSNames {
		rest, isServer := strings.CutPrefix(name, "server.")
		if region, ok := strings.CutSuffix(rest, "."+p.Domain); ok && isServer {
			return region
		}
	}
	return ""
}

func namesIn(cert *x509.Certificate) string {
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return cmp.Or(strings.Join(names, ", "), "no host")
}
