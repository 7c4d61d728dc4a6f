package httpapi

import (
	"crypto/tls"
	"fmt"
	"net/url"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/settings"
)

// NomadTLS returns a function for [Config].TLS from NOMAD_CACERT, NOMAD_CAPATH, NOMAD_CLIENT_CERT,
// NOMAD_CLIENT_KEY, NOMAD_TLS_SERVER_NAME and NOMAD_SKIP_VERIFY. A transport reads those by itself for requests
// to Nomad; this applies them to every request, and checks them at once. The files are read again for each
// connection. Without a CA, the system's are trusted.
func NomadTLS() (func() (*tls.Config, error), error) {
	return nomadVariables.tls(true)
}

// ConsulTLS is [NomadTLS] for CONSUL_CACERT, CONSUL_CAPATH, CONSUL_CLIENT_CERT,
// CONSUL_CLIENT_KEY, CONSUL_TLS_SERVER_NAME and CONSUL_HTTP_SSL_VERIFY.
func ConsulTLS() (func() (*tls.Config, error), error) {
	return consulVariables.tls(true)
}

// variables names those that one product's official client reads.
type variables struct {
	prefix, address string
	verify          string // turns the check of the server's certificate off, if it is skipValue
	skipValue       bool
}

var (
	nomadVariables  = variables{"NOMAD", "NOMAD_ADDR", "NOMAD_SKIP_VERIFY", true}
	consulVariables = variables{"CONSUL", "CONSUL_HTTP_ADDR", "CONSUL_HTTP_SSL_VERIFY", false}
)

func (v variables) skipsVerification() (bool, error) {
	value, err := input.EnvBool(v.verify, !v.skipValue)
	return err == nil && value == v.skipValue, err
}

// changeTLS reports whether the variables ask for anything but the defaults.
func (v variables) changeTLS() bool {
	skip, errSkip := v.skipsVerification()
	files, errFiles := settings.TLSFiles(v.prefix)
	return skip || files != credentials.TLS{} || errSkip != nil || errFiles != nil
}

func (v variables) tls(maySkipVerification bool) (func() (*tls.Config, error), error) {
	skip, err := v.skipsVerification()
	if err != nil {
		return nil, err
	}
	files, err := settings.TLSFiles(v.prefix)
	if err != nil {
		return nil, err
	}
	source, err := tlsSource(files)
	if err != nil {
		return nil, fmt.Errorf("%s's TLS variables: %w", v.prefix, err)
	}
	return func() (*tls.Config, error) {
		config, err := source()
		if err == nil {
			config.InsecureSkipVerify = skip && maySkipVerification
		}
		return config, err
	}, nil
}

// endpoint returns the host or the socket file in the variable for the address, or the zero endpoint.
func (v variables) endpoint() endpoint {
	text := input.Env(v.address)
	if !input.HasScheme(text) { // as Consul allows
		text = "https://" + text
	}
	if path, ok := input.SocketFile(text); ok {
		return endpoint{API: input.API{Address: route.Address{Host: path}}}
	}
	u, err := url.Parse(text)
	if err != nil {
		return endpoint{}
	}
	e, _ := endpointOf(u) // the official client will say what is wrong with it
	return e
}

// tlsSource trusts the system's authorities if files names none, which package credentials never does.
func tlsSource(files credentials.TLS) (func() (*tls.Config, error), error) {
	switch {
	case files.CAFile != "":
		return files.Client()
	case files.CertFile == "":
		return func() (*tls.Config, error) {
			return &tls.Config{MinVersion: tls.VersionTLS12, ServerName: files.ServerName}, nil
		}, nil
	}
	files.CAFile = files.CertFile // it has to be a file of certificates, and is not used
	source, err := files.Client()
	return func() (*tls.Config, error) {
		config, err := source()
		if err == nil {
			config.RootCAs = nil
		}
		return config, err
	}, err
}
