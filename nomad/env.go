package nomad

import (
	"fmt"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/settings"
)

// ConfigFromEnv returns the Config that the environment describes:
//
//	PUNCTUAL_SERVERS                     RPC addresses, separated by commas
//	NOMAD_REGION, NOMAD_NAMESPACE
//	NOMAD_TOKEN
//	NOMAD_CACERT, or else NOMAD_CAPATH
//	NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY
//	NOMAD_TLS_SERVER_NAME
//
// NOMAD_ADDR is the HTTP API's address and is not dialled. But if it is an https
// one, or any TLS variable is set, a missing CA is an error.
func ConfigFromEnv() (Config, error) {
	files, err := settings.TLSFromEnv("NOMAD", "NOMAD_ADDR")
	if err != nil {
		return Config{}, fmt.Errorf("nomad: %w", err)
	}
	cfg := Config{
		Client:    client.Config{Servers: settings.ServersFromEnv()},
		Region:    input.Env("NOMAD_REGION"),
		Namespace: input.Env("NOMAD_NAMESPACE"),
		TLS:       files,
	}
	if cfg.Token, err = settings.TokenIn("NOMAD_TOKEN"); err != nil {
		return Config{}, fmt.Errorf("nomad: %w", err)
	}
	return cfg, nil
}
