package httpapi

import (
	"crypto/tls"
	"fmt"
	"strconv"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/settings"
)

// NomadTLS returns a function for [Config].TLS from NOMAD_CACERT, NOMAD_CAPATH, NOMAD_CLIENT_CERT,
// NOMAD_CLIENT_KEY, NOMAD_TLS_SERVER_NAME and NOMAD_SKIP_VERIFY. The official client ignores those once it is
// given an HTTP client. The files are read again for each connection. Without a CA, the system's are trusted.
func NomadTLS() (func() (*tls.Config, error), error) {
	return tlsFromEnv("NOMAD", "NOMAD_SKIP_VERIFY", true)
}

// ConsulTLS is [NomadTLS] for CONSUL_CACERT, CONSUL_CAPATH, CONSUL_CLIENT_CERT,
// CONSUL_CLIENT_KEY, CONSUL_TLS_SERVER_NAME and CONSUL_HTTP_SSL_VERIFY.
func ConsulTLS() (func() (*tls.Config, error), error) {
	return tlsFromEnv("CONSUL", "CONSUL_HTTP_SSL_VERIFY", false)
}

// tlsFromEnv skips the check of the server's certificate if verifyVar is set to skipValue.
func tlsFromEnv(prefix, verifyVar string, skipValue bool) (func() (*tls.Config, error), error) {
	skip := false
	if text := settings.Env(verifyVar); text != "" {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return nil, fmt.Errorf("%s is %q, not true or false", verifyVar, text)
		}
		skip = value == skipValue
	}
	files, err := settings.TLSFiles(prefix)
	if err != nil {
		return nil, err
	}
	source, err := tlsSource(files)
	if err != nil {
		return nil, fmt.Errorf("%s's TLS variables: %w", prefix, err)
	}
	return func() (*tls.Config, error) {
		config, err := source()
		if err == nil {
			config.InsecureSkipVerify = skip
		}
		return config, err
	}, nil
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
