package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/input"
)

const serversVar = "PUNCTUAL_SERVERS"

// ServersFromEnv returns the addresses in PUNCTUAL_SERVERS, split at commas and spaces.
func ServersFromEnv() []string {
	return input.List(strings.Join(strings.Fields(input.Env(serversVar)), ","))
}

// TokenIn returns the token in a variable, or nil if that is empty.
func TokenIn(name string) (credentials.TokenSource, error) {
	value := input.Env(name)
	if value == "" {
		return nil, nil
	}
	source := credentials.Token(value)
	if _, err := source(context.Background()); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return source, nil
}

// ConsulToken returns the token in CONSUL_HTTP_TOKEN_FILE, or CONSUL_HTTP_TOKEN while that file
// has always been empty. It returns nil if neither variable is set.
func ConsulToken() (credentials.TokenSource, error) {
	path := input.Env("CONSUL_HTTP_TOKEN_FILE")
	value, err := TokenIn("CONSUL_HTTP_TOKEN")
	if path == "" || err != nil {
		return value, err
	}
	file := credentials.TokenFile(path)
	return func(ctx context.Context) (credentials.Secret, error) {
		token, err := file(ctx)
		if value != nil && errors.Is(err, credentials.ErrNoToken) {
			return value(ctx)
		}
		return token, err
	}, nil
}

// TLSFiles reads the TLS variables that both products have, under prefix.
func TLSFiles(prefix string) (credentials.TLS, error) {
	files := credentials.TLS{
		CAFile:     cmp.Or(input.Env(prefix+"_CACERT"), input.Env(prefix+"_CAPATH")),
		CertFile:   input.Env(prefix + "_CLIENT_CERT"),
		KeyFile:    input.Env(prefix + "_CLIENT_KEY"),
		ServerName: input.Env(prefix + "_TLS_SERVER_NAME"),
	}
	if host, _, err := net.SplitHostPort(files.ServerName); err == nil { // Consul takes an address
		files.ServerName = host
	}
	if files.KeyFile != "" && files.CertFile == "" {
		return credentials.TLS{}, fmt.Errorf("%[1]s_CLIENT_KEY is set, but %[1]s_CLIENT_CERT is not", prefix)
	}
	return files, nil
}

// TLSFromEnv is TLSFiles for the RPC port. Any sign of TLS without a CA is an error, so that
// a token meant for an encrypted connection is never sent over a plain one. addrVar names the
// variable that holds the HTTP API's address.
func TLSFromEnv(prefix, addrVar string) (credentials.TLS, error) {
	files, err := TLSFiles(prefix)
	if err != nil || files.CAFile != "" {
		return files, err
	}
	var sign string
	switch ssl, err := input.EnvBool(prefix+"_HTTP_SSL", false); {
	case err != nil:
		return credentials.TLS{}, err
	case files.CertFile != "":
		sign = prefix + "_CLIENT_CERT"
	case files.ServerName != "":
		sign = prefix + "_TLS_SERVER_NAME"
	case ssl:
		sign = prefix + "_HTTP_SSL"
	case strings.HasPrefix(strings.ToLower(input.Env(addrVar)), "https://"):
		sign = addrVar
	default:
		return files, nil
	}
	return credentials.TLS{}, fmt.Errorf("%[1]s asks for TLS, but %[2]s_CACERT is not set; if the RPC port has no TLS, unset %[1]s", sign, prefix)
}
