package consul

import (
	"fmt"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/settings"
)

// ConfigFromEnv returns the Config that the environment describes:
//
//	PUNCTUAL_SERVERS                       RPC addresses, separated by commas
//	CONSUL_DATACENTER
//	CONSUL_HTTP_TOKEN_FILE, or CONSUL_HTTP_TOKEN if that is unset or its file is empty
//	CONSUL_CACERT, or else CONSUL_CAPATH
//	CONSUL_CLIENT_CERT, CONSUL_CLIENT_KEY
//	CONSUL_TLS_SERVER_NAME
//
// CONSUL_HTTP_ADDR is the HTTP API's address and is not dialled. But if it is an
// https one, or CONSUL_HTTP_SSL is true, or any TLS variable is set, a missing CA
// is an error. So is a CONSUL_NAMESPACE or CONSUL_PARTITION other than "default":
// this package would read and write outside it.
func ConfigFromEnv() (Config, error) {
	for _, name := range []string{"CONSUL_NAMESPACE", "CONSUL_PARTITION"} {
		if value := input.Env(name); value != "" && !strings.EqualFold(value, "default") {
			return Config{}, fmt.Errorf("consul: %s is %q, but this client cannot choose a namespace or a partition; unset it to use the default one", name, value)
		}
	}
	files, err := settings.TLSFromEnv("CONSUL", "CONSUL_HTTP_ADDR")
	if err != nil {
		return Config{}, fmt.Errorf("consul: %w", err)
	}
	token, err := settings.ConsulToken()
	if err != nil {
		return Config{}, fmt.Errorf("consul: %w", err)
	}
	cfg := Config{
		Client:     client.Config{Servers: settings.ServersFromEnv()},
		Datacenter: input.Env("CONSUL_DATACENTER"),
		Token:      token,
		TLS:        files,
	}
	return cfg, nil
}
