package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/punctual/punctual/cmd/punctual/internal/proxy"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/settings"
)

// tlsVariables are those that change how a plain client speaks to an https:// address.
var tlsVariables = []string{
	"NOMAD_CACERT", "NOMAD_CAPATH", "NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY", "NOMAD_TLS_SERVER_NAME", "NOMAD_SKIP_VERIFY",
	"CONSUL_CACERT", "CONSUL_CAPATH", "CONSUL_CLIENT_CERT", "CONSUL_CLIENT_KEY", "CONSUL_TLS_SERVER_NAME", "CONSUL_HTTP_SSL_VERIFY",
}

// setProxyTLS reads the variables of the product that -tls names. It does not guess the product, since
// a shell may hold the certificates of both, and it ignores no variable that a plain client might obey.
func setProxyTLS(config *proxy.Config, product string, lend bool) (err error) {
	firstWith := func(scheme string) int {
		return slices.IndexFunc(config.Upstream.Servers, func(server string) bool { return strings.HasPrefix(strings.ToLower(server), scheme) })
	}
	// With this variable, Consul's client uses TLS whatever its address says.
	alwaysTLS, _ := strconv.ParseBool(settings.Env("CONSUL_HTTP_SSL"))
	alwaysTLS = alwaysTLS && product != "nomad"
	config.SocketTLS = alwaysTLS && firstWith("unix://") >= 0
	usesTLS := config.SocketTLS || firstWith("https://") >= 0
	certificateVariable := strings.ToUpper(product) + "_CLIENT_CERT"

	switch {
	case product != "" && product != "nomad" && product != "consul":
		return fmt.Errorf("-tls is %q, not nomad or consul", product)
	case alwaysTLS && firstWith("http://") >= 0:
		return errors.New("CONSUL_HTTP_SSL asks for TLS, but an address in -servers begins with http://; write https://, or unset the variable")
	case config.SocketTLS && (product == "" || firstWith("unix://") > 0):
		return errors.New("CONSUL_HTTP_SSL asks for TLS over the socket file; give -tls consul and put the socket first in -servers, or unset the variable")
	case product == "" && usesTLS:
		return refuseTLSVariables()
	case product == "":
		return nil
	case !usesTLS:
		return errors.New("-tls is set, but no address in -servers begins with https://; for TLS over Consul's socket file, set CONSUL_HTTP_SSL=true")
	case !lend && !config.Listen.IsFile() && settings.Env(certificateVariable) != "":
		return fmt.Errorf("whoever reaches the port in -listen could use the certificate in %s; listen on a socket file, "+
			"as in -listen unix:///run/punctual.sock, or add -lend-certificate", certificateVariable)
	case product == "nomad":
		config.Upstream.TLS, err = httpapi.NomadTLS()
	default:
		config.Upstream.TLS, err = httpapi.ConsulTLS()
	}
	return err
}

// refuseTLSVariables returns an error if any of tlsVariables is set.
func refuseTLSVariables() error {
	for _, name := range tlsVariables {
		if settings.Env(name) != "" {
			return fmt.Errorf("%s is set; add -tls nomad or -tls consul, to say whose variables apply to -servers", name)
		}
	}
	return nil
}
