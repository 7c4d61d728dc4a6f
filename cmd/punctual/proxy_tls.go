package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/input"
)

// tlsVariables are those that change how a plain client speaks to an https:// address.
var tlsVariables = []string{
	"NOMAD_CACERT", "NOMAD_CAPATH", "NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY", "NOMAD_TLS_SERVER_NAME", "NOMAD_SKIP_VERIFY",
	"CONSUL_CACERT", "CONSUL_CAPATH", "CONSUL_CLIENT_CERT", "CONSUL_CLIENT_KEY", "CONSUL_TLS_SERVER_NAME", "CONSUL_HTTP_SSL_VERIFY",
}

// setProxyTLS reads the variables of the product that -tls names. It does not guess the product, since
// a shell may hold the certificates of both, and it ignores no variable that a plain client might obey.
func setProxyTLS(config *proxySettings, product string, lend bool) (err error) {
	servers, err := input.HTTPServers("-servers", config.Upstream.Servers, product != "")
	if err != nil {
		return err
	}
	var alwaysTLS bool // with this variable, Consul's client uses TLS whatever its address says
	if product != "nomad" {
		if alwaysTLS, err = input.EnvBool("CONSUL_HTTP_SSL", false); err != nil {
			return err
		}
	}
	config.SocketTLS = alwaysTLS && slices.ContainsFunc(servers, input.API.IsSocket)
	usesTLS := config.SocketTLS || slices.ContainsFunc(servers, func(s input.API) bool { return s.Secure })
	certificateVariable := strings.ToUpper(product) + "_CLIENT_CERT"

	switch {
	case product != "" && product != "nomad" && product != "consul":
		return fmt.Errorf("-tls is %q, not nomad or consul", product)
	case alwaysTLS && slices.ContainsFunc(servers, func(s input.API) bool { return !s.Secure && !s.IsSocket() }):
		return errors.New("CONSUL_HTTP_SSL asks for TLS, but an address in -servers begins with http://; write https://, or unset the variable")
	case config.SocketTLS && (product == "" || !servers[0].IsSocket()):
		return errors.New("CONSUL_HTTP_SSL asks for TLS over the socket file; give -tls consul and put the socket first in -servers, or unset the variable")
	case product == "" && usesTLS:
		return refuseTLSVariables()
	case product == "":
		return nil
	case !usesTLS:
		return errors.New("-tls is set, but no address in -servers begins with https://; for TLS over Consul's socket file, set CONSUL_HTTP_SSL=true")
	case !lend && !config.Listen.IsFile() && input.Env(certificateVariable) != "":
		return fmt.Errorf("whoever reaches the port in -listen could use the certificate in %s; listen on a socket file, "+
			"as in -listen unix:///run/punctual.sock, or add -lend-certificate", certificateVariable)
	}
	config.certificates = &certificates{read: httpapi.ConsulTLS}
	if product == "nomad" {
		config.certificates.read = httpapi.NomadTLS
	}
	config.Upstream.TLS = config.certificates.current
	return config.certificates.load()
}

// refuseTLSVariables returns an error if any of tlsVariables is set.
func refuseTLSVariables() error {
	for _, name := range tlsVariables {
		if input.Env(name) != "" {
			return fmt.Errorf("%s is set; add -tls nomad or -tls consul, to say whose variables apply to -servers", name)
		}
	}
	return nil
}
