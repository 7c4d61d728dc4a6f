package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/punctual/punctual/credentials"
)

const serversVar = "PUNCTUAL_SERVERS"

// Env returns a variable without the space or the quotes around it. A file of variables
// that no shell reads leaves its quotes in, and one saved on Windows a carriage return.
func Env(name string) string {
	value := strings.TrimSpace(os.Getenv(name))
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(value, quote) == 2 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) {
			return strings.TrimSpace(value[1 : len(value)-1])
		}
	}
	return value
}

// ServersFromEnv returns the addresses in PUNCTUAL_SERVERS, split at commas and spaces.
func ServersFromEnv() []string {
	return strings.FieldsFunc(Env(serversVar), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// ConsulToken returns the token in CONSUL_HTTP_TOKEN_FILE, or CONSUL_HTTP_TOKEN while that file
// has always been empty. It returns nil if neither variable is set.
func ConsulToken() credentials.TokenSource {
	path, value := Env("CONSUL_HTTP_TOKEN_FILE"), Env("CONSUL_HTTP_TOKEN")
	switch {
	case path == "" && value == "":
		return nil
	case path == "":
		return credentials.Token(value)
	}
	file := credentials.TokenFile(path)
	return func(ctx context.Context) (credentials.Secret, error) {
		token, err := file(ctx)
		if value != "" && errors.Is(err, credentials.ErrNoToken) {
			return credentials.Secret(value), nil
		}
		return token, err
	}
}

// TLSFiles reads the TLS variables that both products have, under prefix.
func TLSFiles(prefix string) (credentials.TLS, error) {
	files := credentials.TLS{
		CAFile:     cmp.Or(Env(prefix+"_CACERT"), Env(prefix+"_CAPATH")),
		CertFile:   Env(prefix + "_CLIENT_CERT"),
		KeyFile:    Env(prefix + "_CLIENT_KEY"),
		ServerName: Env(prefix + "_TLS_SERVER_NAME"),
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
	switch ssl, _ := strconv.ParseBool(Env(prefix + "_HTTP_SSL")); {
	case files.CertFile != "":
		sign = prefix + "_CLIENT_CERT"
	case files.ServerName != "":
		sign = prefix + "_TLS_SERVER_NAME"
	case ssl:
		sign = prefix + "_HTTP_SSL"
	case strings.HasPrefix(strings.ToLower(Env(addrVar)), "https://"):
		sign = addrVar
	default:
		return files, nil
	}
	return credentials.TLS{}, fmt.Errorf("%[1]s asks for TLS, but %[2]s_CACERT is not set; if the RPC port has no TLS, unset %[1]s", sign, prefix)
}
