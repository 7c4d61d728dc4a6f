package httpapi

import (
	"net/url"

	"github.com/punctual/punctual/internal/input"
)

// endpoint is where one server's API is, and whom to trust there.
type endpoint struct {
	input.API
	trust *trust // nil unless a product's variables set its TLS up
}

// tlsName is what the server's certificate must name, unless the TLS configuration says otherwise.
func (e endpoint) tlsName() string {
	if e.IsSocket() {
		return "localhost"
	}
	return e.Host
}

func (e endpoint) isLoopback() bool {
	return e.Host == "localhost" || e.Host == "127.0.0.1" || e.Host == "::1"
}

// sameAgent reports whether two endpoints have one host and port, however each spells the machine's own address.
func (e endpoint) sameAgent(o endpoint) bool {
	return e.Address == o.Address || e.Port == o.Port && e.isLoopback() && o.isLoopback()
}

func endpointOf(u *url.URL) (endpoint, error) {
	origin, err := input.Origin(u)
	return endpoint{API: origin}, err
}

func parseServers(config *Config) ([]endpoint, error) {
	apis, err := input.HTTPServers("httpapi.Config.Servers", config.Servers, config.TLS != nil)
	var servers []endpoint
	for _, api := range apis {
		servers = append(servers, endpoint{API: api})
	}
	return servers, err
}
