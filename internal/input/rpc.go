package input

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
)

// RPCServers gives each server one spelling, and drops duplicates. Its errors call the list by the given name.
func RPCServers(name string, texts []string, spec *dialect.Spec) ([]route.Address, error) {
	var addrs []route.Address
	for i, text := range texts {
		for _, item := range List(text) {
			addr, err := RPCServer(item, spec)
			if err != nil {
				return nil, fmt.Errorf("%s[%d]: %w", name, i, err)
			}
			if !slices.Contains(addrs, addr) {
				addrs = append(addrs, addr)
			}
		}
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s is empty: give at least one server's RPC address, such as 10.0.0.1:%s", name, spec.Port)
	}
	return addrs, nil
}

// RPCServer reads a host, with or without a port.
func RPCServer(text string, spec *dialect.Spec) (route.Address, error) {
	switch {
	case strings.Contains(text, "://"): // not quoted, since a URL can hold a password
		return route.Address{}, fmt.Errorf("this is a URL; give host:port with the RPC port (%s by default), not the HTTP port (%s)", spec.Port, spec.HTTPPort)
	case strings.Contains(text, "@"):
		return route.Address{}, errors.New("an address has no user name; give host:port")
	}

	text = strings.TrimRight(text, "/")
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, spec.Port
		if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
			host = host[1 : len(host)-1]
		}
	}
	addr, err := route.NewAddress(host, port)
	if err != nil {
		return addr, fmt.Errorf("%q: %w", text, err)
	}
	return addr, nil
}
