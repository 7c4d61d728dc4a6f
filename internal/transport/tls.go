package transport

import (
	"crypto/tls"
	"errors"
)

// loadTLS refuses a nil configuration, so that neither end can fall back to plain TCP.
func loadTLS(load func() (*tls.Config, error)) (*tls.Config, error) {
	config, err := load()
	if err == nil && config == nil {
		err = errors.New("it returned no configuration")
	}
	return config, err
}
